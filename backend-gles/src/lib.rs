//! The OpenGL ES 3.1 backend of Kernlet.
