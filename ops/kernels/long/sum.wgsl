
fn join(left: Sum, right: Sum) -> Sum {
    return left + right;
}
