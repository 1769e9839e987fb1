//! Runs one kernel on Vulkan, GLES or in software.
