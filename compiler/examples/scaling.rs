//! Prints the processor time of compiling kernels of several shapes to every form, at two sizes.
#![allow(unsafe_code, reason = "asks the system for the processor time")]

use kernlet_compiler::{Error, FormKind, Options, Source, compile};

/// The name, then what a line of the kernel adds outside its entry point and inside it. `#` is the line's number.
const SHAPES: [(&str, &str, &str); 6] = [
    ("Arithmetic", "", "x = x * #u + d[t + #];"),
    ("Branches", "", "if d[#] > x { x += d[t]; d[t] = #u; }"),
    ("One `else if` chain", "", "if d[t] == # { x = d[#]; d[t] = 3; } else"),
    ("Loops", "", "for (var i = 0u; i < d[#]; i++) { x += d[t + i]; }"),
    ("Barriers", "", "tile[t] = x; workgroupBarrier(); x += tile[(t + #) % 64];"),
    ("Functions", "fn f#(x: u32) -> u32 { if x == # { return d[#]; } return x * 3; }", "x = f#(x);"),
];
const LINES: [usize; 2] = [50, 500];

/// The processor time of all threads so far, in milliseconds.
fn now() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes `time` and nothing else.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// The median of five runs, in milliseconds.
fn time(source: &Source<'_>) -> Result<f64, Error> {
    let once = || {
        let start = now();
        compile(source, &Options::new().forms(FormKind::ALL)).map(|_| now() - start)
    };
    let mut times = (0..5).map(|_| once()).collect::<Result<Vec<_>, _>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}

fn main() -> Result<(), Error> {
    println!("Milliseconds for {LINES:?} lines: from WGSL, and then from its SPIR-V, which leaves naga out");
    for (name, outside, inside) in SHAPES {
        let (mut from_wgsl, mut from_spirv) = (String::new(), String::new());
        for lines in LINES {
            let [outside, inside] = [outside, inside]
                .map(|text| (0..lines).map(|n| text.replace('#', &n.to_string()) + "\n").collect::<String>());
            let wgsl = Source::wgsl(format!(
                "@group(0) @binding(0) var<storage, read_write> d: array<u32>;
                var<workgroup> tile: array<u32, 64>;\n{outside}
                @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {{
                var x = t;\n{inside} {{}} d[t] = x; }}"
            ));
            let compiled = compile(&wgsl, &Options::new().forms(&[FormKind::Spirv]))?;
            from_wgsl += &format!(" {:.1} |", time(&wgsl)?);
            from_spirv += &format!(" {:.1} |", time(&Source::spirv(compiled.form(FormKind::Spirv)?.bytes))?);
        }
        println!("| {name} |{from_wgsl}{from_spirv}");
    }
    Ok(())
}
