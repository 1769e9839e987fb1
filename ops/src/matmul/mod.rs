//! The matrix product, and which of its kernels a device and a shape get.

mod shapes;

use core::marker::PhantomData;

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Element, ElementType, Encoder, Error, Kernel, Package, Result, Tensor};

use self::shapes::Product;
use crate::Activation;
use crate::launch::{extent, groups, package, require};
use crate::lines::Lines;
use crate::long::{LongForm, load_long};

/// The side of the square that a workgroup of the tiled kernel makes.
pub(crate) const TILE: usize = 64;
const LEAN_TILE: usize = 32;

/// What a [`MatMul`] does besides multiplying. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MatMulOptions {
    /// `a` is stored as `[.., k, m]`.
    pub transposed_a: bool,
    /// `b` is stored as `[.., n, k]`, as the weights of a layer usually are.
    pub transposed_b: bool,
    /// Applied after the bias.
    pub activation: Activation,
}

/// `c = activation(a × b + bias)`. `T` is [`Real`](crate::Real), or `f16`, whose sums are kept in `f32`.
#[derive(Debug)]
pub struct MatMul<T> {
    thin: Kernel,
    tiled: Kernel,
    /// The side of the square that a workgroup of `tiled` makes.
    side: usize,
    /// For large products on a GPU that can run it.
    fast: Option<Kernel>,
    /// For the largest of those in `f32`, with nothing transposed.
    widest: Option<Kernel>,
    long: LongForm,
    options: MatMulOptions,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> MatMul<T> {
    /// Loads the plain product.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        Self::load_with(device, &MatMulOptions::default())
    }

    /// Loads it with transposed operands or an activation.
    pub fn load_with(device: &Device<impl Backend>, options: &MatMulOptions) -> Result<Self> {
        let (thin, tiled) = match T::TYPE {
            ElementType::F16 => (package!(matmul_thin_f16), package!(matmul_tiled_f16)),
            ElementType::F32 | ElementType::Fixed(_) => (package!(matmul_thin), package!(matmul_tiled)),
            _ => return Err(Error::Operand("a matrix product takes f32, fixed point or f16")),
        };
        let (tiled, side) = Self::lean(device)?.map_or((tiled, TILE), |lean| (lean, LEAN_TILE));
        let thin = device.load(&thin)?;
        let tiled = device.load(&tiled).inspect_err(|_| _ = device.free(thin))?;
        let mut fast = [None; 2];
        let loaded = |fast: [Option<Kernel>; 2]| [thin, tiled].into_iter().chain(fast.into_iter().flatten());
        Self::load_fast(device, options, &mut fast)
            .inspect_err(|_| loaded(fast).for_each(|kernel| _ = device.free(kernel)))?;
        let long = match T::TYPE {
            ElementType::F16 => load_long!(device, matmul_long_f16, loaded(fast))?,
            _ => load_long!(device, matmul_long, loaded(fast))?,
        };
        let [fast, widest] = fast;
        Ok(Self { thin, tiled, side, fast, widest, long, options: *options, element: PhantomData })
    }

    #[cfg(target_os = "none")]
    fn lean(_: &Device<impl Backend>) -> Result<Option<Package<'static>>> {
        Ok(None)
    }

    /// The kernel that takes the tiled one's place on a GPU where that would spill registers.
    #[cfg(not(target_os = "none"))]
    fn lean(device: &Device<impl Backend>) -> Result<Option<Package<'static>>> {
        use crate::kernels::{matmul_lean, matmul_lean_f16};
        let package = if matches!(T::TYPE, ElementType::F16) { matmul_lean_f16() } else { matmul_lean() }?;
        Ok(Some(package)
            .filter(|lean| !crate::launch::has_many_registers(device) && device.check(lean).is_ok()))
    }

    #[cfg(target_os = "none")]
    fn load_fast(_: &Device<impl Backend>, _: &MatMulOptions, _: &mut [Option<Kernel>; 2]) -> Result<()> {
        Ok(())
    }

    /// Loads `fast` and `widest`, where the device can run them.
    #[cfg(not(target_os = "none"))]
    fn load_fast(
        device: &Device<impl Backend>,
        options: &MatMulOptions,
        [fast, widest]: &mut [Option<Kernel>; 2],
    ) -> Result<()> {
        use crate::kernels;
        use crate::launch::{has_many_registers, load_if_able};
        let matrices = device.features().contains(kernlet_core::Features::COOPERATIVE_MATRIX_16);
        let half = matches!(T::TYPE, ElementType::F16);
        let package = match (half, options.transposed_a, options.transposed_b) {
            (false, ..) if has_many_registers(device) => kernels::matmul_wide()?,
            (true, false, false) if matrices => kernels::matmul_cooperative()?,
            (true, false, true) if matrices => kernels::matmul_cooperative_transposed()?,
            _ => return Ok(()),
        };
        *fast = load_if_able(device, &package)?;
        if !(half || options.transposed_a || options.transposed_b) {
            *widest = load_if_able(device, &kernels::matmul_widest()?)?;
        }
        Ok(())
    }

    /// `a` is `[.., m, k]`, `b` is `[.., k, n]`, `bias` is `[n]` and `c` is `[.., m, n]`.
    ///
    /// An operand with no batch axes serves the whole batch. One that is just `[k]` is a vector, and `c` then
    /// lacks its `m` or `n`.
    pub fn run(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        a: Tensor<T>,
        b: Tensor<T>,
        bias: Option<Tensor<T>>,
        c: Tensor<T>,
    ) -> Result<()> {
        let product = Product::of(a.shape(), b.shape(), c.shape(), &self.options)?;
        let Product { matrices, m, n, k, .. } = product;
        extent("the length of the bias", bias.map_or(n, |bias| bias.len()), n)?;
        if c.is_empty() {
            return Ok(());
        }
        require(k > 0, "the shared axis of a matrix product is empty")?;
        let tiles = |rows, columns| matrices * m.div_ceil(rows) * n.div_ceil(columns);
        let sums = Lines::new(c.len(), k, if m > n { product.a.k } else { product.b.k }, 8);
        let in_fours = k % 4 == 0 && n % 4 == 0 && (m % 4 == 0 || !self.options.transposed_a);
        // With each comes the most loop iterations that an invocation spends on `k`.
        let (kernel, grid, iterations) = match self.fast {
            _ if m.min(n) < 8 => (self.thin, sums.grid(), k / sums.lanes),
            Some(fast) if in_fours && m.min(n) > 64 && c.len() >= 1 << 16 => {
                // The widest tiles must waste no more columns, and be many enough to keep the GPU busy to the end.
                let suits_widest = k % 8 == 0 && n.div_ceil(128) % 2 == 0 && tiles(128, 256) >= 256;
                let columns = if matches!(T::TYPE, ElementType::F16) { 256 } else { 128 };
                let (kernel, columns) =
                    self.widest.filter(|_| suits_widest).map_or((fast, columns), |widest| (widest, 256));
                (kernel, groups(tiles(128, columns)), k / 8)
            }
            _ => (self.tiled, groups(tiles(self.side, self.side)), k.div_ceil(16) * 22),
        };
        let (kernel, grid) =
            self.long.replacing(&[iterations]).map_or((kernel, grid), |long| (long, groups(c.len())));
        let params = product.params(self.options.activation, bias.is_some(), sums.lanes);
        encoder.run(kernel, (a, b, bias.unwrap_or(b), c, params), grid)
    }

    /// Unloads it, once the work that uses it has finished.
    pub fn free(self, device: &Device<impl Backend>) -> Result<()> {
        let kernels = [Some(self.thin), Some(self.tiled), self.fast, self.widest].into_iter().flatten();
        kernels.map(|kernel| device.free(kernel)).fold(self.long.free(device), Result::and)
    }
}
