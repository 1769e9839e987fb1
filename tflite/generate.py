"""Prints the facts of a flatbuffer schema as Rust, from the Python module that flatc made of it.

    pip install ai-edge-litert
    python tflite/generate.py > tflite/src/schema/model.rs

The schema of the metadata is `metadata_schema_py_generated.py`, in the `mediapipe` wheel:

    python tflite/generate.py metadata_schema_py_generated.py > tflite/src/schema/metadata.rs
"""

import importlib
import inspect
import re
import sys
from dataclasses import dataclass
from pathlib import Path

# Python keeps no more of an enum's field than its width, so these are known by their names.
ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "builtin_code": "BuiltinOperator",
    "builtin_options_type": "BuiltinOptions",
    "builtin_options2_type": "BuiltinOptions2",
    "details_type": "QuantizationDetails",
    "array_segments_type": "SparseIndexVector",
    "array_indices_type": "SparseIndexVector",
    "DimensionMetadata.format": "DimensionType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "AssociatedFile.type": "AssociatedFileType",
    "ProcessUnit.options_type": "ProcessUnitOptions",
    **dict.fromkeys(["Tensor.type", "in_data_type", "out_data_type", "out_type", "output_type"], "TensorType"),
    "quantized_bias_type": "TensorType",
}


@dataclass
class Field:
    id: int
    name: str
    type: str
    default: str = ""


def number(flags: str) -> str:
    return "bool" if flags == "Bool" else flags[0].lower() + re.sub(r"\D", "", flags)


def field(method: str, body: str) -> Field | None:
    """The field that an accessor reads. A table's type is left without its lifetime."""
    slot = re.search(r"self\._tab\.Offset\((\d+)\)", body)
    if not slot or re.search(r"AsNumpy|VectorLen|return o == 0|NestedRoot", body):
        return None
    name, default = re.sub(r"(?<=.)([A-Z])", r"_\1", method).lower(), ""
    table = re.search(r"obj = (\w+)\(", body)
    flags = re.search(r"\.Get\(flatbuffers\.number_types\.(\w+)Flags", body)
    vector = "self._tab.Vector(o)" in body
    if table:
        kind = f"Tables<'a, {table[1]}>" if vector else f"Option<{table[1]}>"
    elif not flags:
        kind = "Tables<'a, Table>" if vector else "List<'a, u8>"
    elif vector:
        kind = f"List<'a, {number(flags[1].replace('Bool', 'Uint8'))}>"
    else:
        kind, default = number(flags[1]), re.findall(r"return (\S+)", body)[-1].lower()
    return Field((int(slot[1]) - 4) // 2, name, kind, "" if default in ("0", "0.0", "false") else default)


def main() -> None:
    if len(sys.argv) > 1:
        source = Path(sys.argv[1]).read_text()
    else:
        source = inspect.getsource(importlib.import_module("ai_edge_litert.schema_py_generated"))
    tables: dict[str, list[Field]] = {}
    enums: dict[str, list[str]] = {}
    for name, body in re.findall(r"^class (\w+)\(object\):\n((?:[ #].*\n|\n)*)", source, re.M):
        if "def Init(" in body:
            methods = re.findall(r"def (\w+)\(self.*\n((?: {8}.*\n)*)", body)
            tables[name] = [found for method in methods if (found := field(*method))]
        elif "def " not in body:
            enums[name] = re.findall(r"\w+ = -?\d+", body)
    widths = {}
    for name, fields in tables.items():
        for each in fields:
            enum = ENUMS.get(f"{name}.{each.name}", ENUMS.get(each.name))
            if enum in enums and each.type in ("i8", "u8", "i32"):
                widths[enum], each.type = each.type, enum
    borrowing = {"Table"}
    for _ in tables:
        pattern = re.compile(rf"'a|\b({'|'.join(borrowing)})>")
        borrowing |= {name for name, fields in tables.items() if any(pattern.search(f.type) for f in fields)}

    def borrow(text: str) -> str:
        return re.sub(rf"\b({'|'.join(borrowing)})\b", r"\1<'a>", text)

    print("// Printed by tflite/generate.py. Do not edit.\n")
    for name, width in sorted(widths.items()):
        print(f"enumeration! {{ {name}({width}): {', '.join(enums[name])} }}")
    print("\ntables! {")
    for name, fields in tables.items():
        items = [
            f"{f.id} {'r#' * (f.name == 'type')}{f.name}: {borrow(f.type)}{' = ' * bool(f.default)}{f.default}"
            for f in fields
        ]
        print(f"    {borrow(name)} {{ {', '.join(items)} }}".replace("{  }", "{}"))
    print("}")


if __name__ == "__main__":
    main()
