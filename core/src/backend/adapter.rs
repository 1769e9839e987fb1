//! What is known of an adapter before it is opened.

use core::fmt;
use std::string::String;

use crate::{Features, Limits};

/// What does an adapter's work, from the most to the least preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AdapterKind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A GPU whose driver says no more.
    Gpu,
    /// The host's processor.
    Software,
}

impl fmt::Display for AdapterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete",
            Self::Integrated => "integrated",
            Self::Gpu => "gpu",
            Self::Software => "software",
        })
    }
}

/// Something that a backend can open.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// Its name.
    pub name: String,
    /// Its driver and the driver's version.
    pub driver: String,
    /// What does its work.
    pub kind: AdapterKind,
    /// Its limits.
    pub limits: Limits,
    /// Its features.
    pub features: Features,
}

impl AdapterInfo {
    /// Describes an adapter.
    pub fn new(name: String, driver: String, kind: AdapterKind, limits: Limits, features: Features) -> Self {
        Self { name, driver, kind, limits, features: features | Features::TEXTURES }
    }

    /// Whether `wanted` is part of its name, in any case.
    pub fn matches(&self, wanted: &str) -> bool {
        self.name.to_lowercase().contains(&wanted.to_lowercase())
    }
}
