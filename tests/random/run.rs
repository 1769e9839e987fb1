//! Runs a random program.

use kernlet::{AddressMode, Arg, AsArg, Device, DeviceError, Grid, Kernel, Params, Sampler, TextureFormat};

use super::generator::Program;

/// The words of `output`, then those of `totals` and the texels of `marks`.
pub(crate) fn run(device: &Device, kernel: Kernel, program: &Program) -> Result<Vec<u32>, DeviceError> {
    let input = device.tensor_from(&program.input)?;
    let output = device.tensor::<u32>([program.output_words])?;
    let totals = device.tensor::<u32>([program.total_words])?;
    let (picture, marks) =
        (device.tensor_from(&program.texels)?, device.tensor::<u8>([program.output_words, 1])?);
    let heights =
        device.tensor_from(&program.texels[..32].iter().copied().map(f32::from).collect::<Vec<_>>())?;
    let textures = [
        picture.reshape([4, 8, 4])?.texture(TextureFormat::Rgba8Uint)?,
        heights.reshape([4, 8, 1])?.texture(TextureFormat::R32Float)?,
        marks.texture(TextureFormat::R8Uint)?,
    ];
    let modes = [AddressMode::ClampToEdge, AddressMode::Repeat, AddressMode::MirrorRepeat];
    let (blend, settings) = (
        Sampler::LINEAR.address([0, 1, 2].map(|n| modes[usize::from(program.texels[n]) % 3])),
        Params(program.settings),
    );
    // By name, since a program may leave a binding unused.
    let arguments: [(_, &dyn AsArg); 8] = [
        ("input", &input),
        ("settings", &settings),
        ("output", &output),
        ("totals", &totals),
        ("picture", &textures[0]),
        ("heights", &textures[1]),
        ("marks", &textures[2]),
        ("blend", &blend),
    ];
    let declared = &arguments[..if program.source.contains("var picture") { 8 } else { 4 }];
    let arguments: Vec<Arg<'_>> = declared.iter().map(|(name, value)| value.as_arg().named(name)).collect();
    device.run(kernel, &arguments[..], Grid::groups(program.groups.map(|count| count as usize)))?;
    let words = [
        device.to_vec(output)?,
        device.to_vec(totals)?,
        device.to_vec(marks)?.into_iter().map(u32::from).collect(),
    ]
    .concat();
    [input, output, totals].into_iter().try_for_each(|tensor| device.free(tensor))?;
    [picture, marks].into_iter().try_for_each(|tensor| device.free(tensor))?;
    device.free(heights)?;
    Ok(words)
}
