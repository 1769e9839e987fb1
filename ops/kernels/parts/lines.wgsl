
// Shares out the lines along one axis of a tensor [outer, len, inner]; `src/lines.rs` chooses the numbers.
// A line is cut into parts, and `lanes` invocations, a power of two, work on each part together.
struct Lines { count: u32, len: u32, inner: u32, lanes: u32, parts: u32, part_len: u32 }

struct Share {
    // The part's number among all parts, as in a tensor [parts, count], and whether there is such a part.
    job: u32,
    live: bool,
    // The line's first element in the tensor, and the part's range along the line.
    base: u32,
    start: u32,
    end: u32,
    me: u32,
    lane: u32,
    // From this invocation's index to that of the next lane.
    gap: u32,
}

// Neighbouring invocations get neighbouring elements: lanes of one line if it is contiguous, or else lines.
fn share_of(place: Place, lines: Lines) -> Share {
    let jobs = 128u >> firstLeadingBit(lines.lanes);
    let contiguous = lines.inner == 1u;
    let lane = select(place.me >> firstLeadingBit(jobs), place.me & (lines.lanes - 1u), contiguous);
    let job = group_of(place) * jobs + select(place.me & (jobs - 1u), place.me >> firstLeadingBit(lines.lanes), contiguous);
    let part = job / lines.count;
    let line = job - part * lines.count;
    let base = line + line / lines.inner * (lines.len - 1u) * lines.inner;
    let start = min(part, lines.parts) * lines.part_len;
    let end = min(start + lines.part_len, lines.len);
    return Share(job, part < lines.parts, base, start, end, place.me, lane, select(jobs, 1u, contiguous));
}
