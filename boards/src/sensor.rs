//! Fills a tensor from a sensor. The bus writes straight into the pool, so no other buffer is needed.

use embedded_hal::i2c::{AddressMode, I2c};
use embedded_hal::spi::{Operation, SpiDevice};
use kernlet_core::backend::Backend;
use kernlet_core::{Device, Element, Tensor};

use crate::Error;

/// The order in which a sensor sends the bytes of one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ByteOrder {
    /// The least significant byte first.
    LittleEndian,
    /// The most significant byte first.
    BigEndian,
}

/// Sends `command`, then reads every element of a tensor or view, in one SPI transaction.
///
/// It first waits for queued work that uses the tensor, and it needs
/// [`Features::LEASES`](kernlet_core::Features::LEASES). If the bus fails, the elements are unspecified.
pub fn fill_from_spi<B: Backend, T: Element, S: SpiDevice>(
    device: &Device<B>,
    tensor: Tensor<T>,
    spi: &mut S,
    command: &[u8],
    order: ByteOrder,
) -> Result<(), Error<S::Error>> {
    fill(device, tensor, order, |bytes| {
        spi.transaction(&mut [Operation::Write(command), Operation::Read(bytes)])
    })
}

/// Like [`fill_from_spi`], over I2C: sends `register` to `address`, then reads after a repeated start.
///
/// With an empty `register` it only reads.
pub fn fill_from_i2c<B: Backend, T: Element, A: AddressMode, I: I2c<A>>(
    device: &Device<B>,
    tensor: Tensor<T>,
    i2c: &mut I,
    address: A,
    register: &[u8],
    order: ByteOrder,
) -> Result<(), Error<I::Error>> {
    fill(device, tensor, order, |bytes| match register {
        [] => i2c.read(address, bytes),
        _ => i2c.write_read(address, register, bytes),
    })
}

fn fill<B: Backend, T: Element, E>(
    device: &Device<B>,
    tensor: Tensor<T>,
    order: ByteOrder,
    read: impl FnOnce(&mut [u8]) -> Result<(), E>,
) -> Result<(), Error<E>> {
    let mut elements = match device.lease(tensor) {
        // A lease could read what cancelled work left. This one will not, so the tensor counts as rewritten.
        Err(kernlet_core::Error::Poisoned) => {
            device.fill(tensor, T::zeroed())?;
            device.lease(tensor)
        }
        lease => lease,
    }?;
    // Many I2C controllers cannot read no bytes.
    if !elements.is_empty() {
        read(bytemuck::cast_slice_mut(&mut elements)).map_err(Error::Peripheral)?;
    }
    if order == ByteOrder::BigEndian {
        elements.iter_mut().for_each(|element| bytemuck::bytes_of_mut(element).reverse());
    }
    Ok(())
}
