//! The Vulkan backend of Kernlet.
