//! The heap-free core of Kernlet: handles, the pool, tensors, validation and the backend contract.
