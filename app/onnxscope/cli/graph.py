"""`onnxscope graph`."""

from argparse import Namespace

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination, writing
from onnxscope.base.stop import StopToken
from onnxscope.cli.output import print_json, say
from onnxscope.cli.trial_options import limits_from, setup_from
from onnxscope.layout.outline import Outline
from onnxscope.layout.scene import arrange
from onnxscope.layout.svg import to_svg
from onnxscope.model.inspection import inspect
from onnxscope.model.shapes import declared_types, inferred_types
from onnxscope.trial.observer import Observer


def main(options: Namespace) -> int:
    inspection = inspect(options.model, None)
    model = inspection.model
    if options.out.suffix.lower() != ".svg":
        raise UserError(f"{options.out.name} is not an .svg.", "For a PNG, use --page graph --screenshot.")
    if not model.skeleton:
        raise UserError("The graph of a model in the ORT format cannot be read.", "Use the .onnx original.")
    check_destination(options.out, *inspection.stamps)
    if options.optimized:
        model = Observer(model, setup_from(options), limits_from(options), StopToken()).optimized()
    outline = Outline(model, fold_shapes=options.fold_shapes)
    scene = arrange(outline, outline.containers() if options.open_all else outline.opened_at_first())
    with writing(options.out) as file:
        file.write(to_svg(scene, declared_types(model) | inferred_types(model)).encode())
    if options.json:
        print_json({"path": str(options.out), "boxes": len(scene.boxes)})
    else:
        say(f"Drew {len(scene.boxes):,} boxes in {options.out}.")
    return 0
