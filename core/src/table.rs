//! Generational tables: a key names one value for ever, and nothing once that value is gone.

use crate::store::Store;

const INDEX_BITS: u32 = 16;
const GENERATION: u64 = 1 << INDEX_BITS;
/// The index that stands for no slot.
const NONE: u16 = u16::MAX;
/// The most slots that a table can have.
pub(crate) const MAX_SLOTS: usize = NONE as usize;

/// A slot's index under a 48-bit generation, which lasts 890 years at 10 kHz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub(crate) struct Key(u64);

impl Key {
    /// A key that no table issues.
    pub(crate) const NONE: Self = Self(NONE as u64);

    #[cfg(feature = "std")]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    #[cfg_attr(feature = "std", inline)]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0 as u16)
    }

    /// The last generation is never issued, so a slot that reaches it matches no key that is.
    fn is_spent(self) -> bool {
        self.0.checked_add(GENERATION).is_none()
    }
}

/// A key, and the device that issued it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id {
    pub(crate) device: usize,
    pub(crate) key: Key,
}

pub(crate) struct Slot<T> {
    key: Key,
    content: Content<T>,
}

enum Content<T> {
    Value(T),
    /// The next free slot.
    Free(u16),
}

impl<T> Slot<T> {
    fn value(&mut self) -> Option<&mut T> {
        if let Content::Value(value) = &mut self.content { Some(value) } else { None }
    }
}

pub(crate) struct Table<T: 'static> {
    slots: Store<Slot<T>>,
    free: u16,
}

impl<T> Table<T> {
    pub(crate) fn new(slots: Store<Slot<T>>) -> Self {
        Self { slots, free: NONE }
    }

    pub(crate) fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    /// One more than the greatest index so far.
    pub(crate) fn extent(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.free == NONE && self.extent() == self.capacity()
    }

    /// Adds a value, or hands it back if the table is full.
    pub(crate) fn insert(&mut self, value: T) -> Result<Key, T> {
        if self.free == NONE {
            let index = self.extent() as u16;
            if self.slots.push(Slot { key: Key(index.into()), content: Content::Free(NONE) }).is_ok() {
                self.free = index;
            }
        }
        let Some(slot) = self.slots.get_mut(usize::from(self.free)) else { return Err(value) };
        let Content::Free(next) = slot.content else { return Err(value) };
        self.free = next;
        slot.content = Content::Value(value);
        Ok(slot.key)
    }

    #[cfg_attr(feature = "std", inline)]
    pub(crate) fn get(&mut self, key: Key) -> Option<&mut T> {
        self.slots.get_mut(key.index()).filter(|slot| slot.key == key)?.value()
    }

    /// The value at an index, even if its key has been revoked.
    #[cfg_attr(feature = "std", inline)]
    pub(crate) fn at(&mut self, index: usize) -> Option<&mut T> {
        self.slots.get_mut(index)?.value()
    }

    /// Makes a live key stale, and keeps its value until it is released.
    pub(crate) fn revoke(&mut self, key: Key) {
        if let Some(slot) = self.slots.get_mut(key.index()).filter(|slot| slot.key == key) {
            slot.key = Key(key.0 + GENERATION);
        }
    }

    /// Takes the value out of a slot whose key has been revoked.
    pub(crate) fn release(&mut self, index: usize) -> Option<T> {
        let slot = self.slots.get_mut(index)?;
        slot.value()?;
        let content = core::mem::replace(&mut slot.content, Content::Free(self.free));
        if !slot.key.is_spent() {
            self.free = index as u16;
        }
        if let Content::Value(value) = content { Some(value) } else { None }
    }

    pub(crate) fn values(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(Slot::value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remove(table: &mut Table<u32>, key: Key) -> Option<u32> {
        table.revoke(key);
        table.release(key.index())
    }

    #[test]
    fn a_reused_slot_does_not_answer_to_its_old_key() {
        let mut table = Table::new(Store::with_capacity(1));
        let old = table.insert(1).unwrap();
        assert_eq!(table.insert(9), Err(9));
        assert_eq!(remove(&mut table, old), Some(1));
        let new = table.insert(2).unwrap();
        assert_eq!(new.index(), old.index());
        assert_eq!(table.get(old), None);
        assert_eq!(table.get(new), Some(&mut 2));
    }

    #[test]
    fn a_generation_that_outgrows_16_or_32_bits_revives_no_key() {
        for bits in [16, 32] {
            let mut table = Table::new(Store::with_capacity(1));
            let first = table.insert(1).unwrap();
            remove(&mut table, first);
            table.slots[0].key = Key(((1 << bits) - 1) * GENERATION);
            let before = table.insert(2).unwrap();
            remove(&mut table, before);
            let after = table.insert(3).unwrap();
            assert_eq!([first, before, after].map(|key| table.get(key).copied()), [None, None, Some(3)]);
        }
    }

    #[test]
    fn a_slot_retires_before_its_generation_wraps() {
        let mut table = Table::new(Store::with_capacity(1));
        let first = table.insert(1).unwrap();
        remove(&mut table, first);
        table.slots[0].key = Key(0u64.wrapping_sub(2 * GENERATION));
        let last = table.insert(2).unwrap();
        assert_eq!(remove(&mut table, last), Some(2));
        assert_eq!(table.insert(3), Err(3));
        assert!(table.get(first).is_none() && table.get(last).is_none());
    }
}
