//! Rewrites a kernel's GLSL to use a [`Witness`](kernlet_core::backend::Witness), in a package of any release.

const MAIN: &str = "void main()";

/// The source with a witness at this storage binding. Gives `None` for one that the compiler did not print.
pub(crate) fn watch(source: &str, binding: u32) -> Option<String> {
    let (head, body) = source.split_once(MAIN)?;
    let offsets = [
        ("gl_WorkGroupID", "first_group"),
        ("gl_GlobalInvocationID", "first_invocation"),
        ("gl_NumWorkGroups", "other_groups"),
    ];
    if offsets.iter().any(|(built_in, _)| head.contains(built_in)) {
        return None;
    }
    let body = offsets.iter().fold(body.to_owned(), |body, (built_in, offset)| {
        body.replace(built_in, &format!("({built_in} + witness.{offset})"))
    });
    Some(format!(
        "{head}layout(std430, binding = {binding}) restrict buffer Witness {{
  uvec3 first_group; uint finished; uvec3 first_invocation; uvec3 other_groups;
}} witness;

void watched_main(){body}
{MAIN} {{
  watched_main();
  barrier();
  if (gl_LocalInvocationIndex == 0u) atomicAdd(witness.finished, 1u);
}}
"
    ))
}
