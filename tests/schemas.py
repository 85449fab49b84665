"""Writes the JSON Schemas from the models: `make schemas`."""

import json
from pathlib import Path

from asknown._backfill import Plan
from asknown._model.manifest import Manifest, Tag
from asknown._training.provenance import Provenance
from asknown._training.recipe import Recipe

FOLDER = Path(__file__).parents[1] / "schemas"
MODELS = {
    "manifest": Manifest,
    "tag": Tag,
    "sources": Plan,
    "training": Recipe,
    "training-manifest": Provenance,
}


def generated():
    return {f"{name}.schema.json": model.model_json_schema() for name, model in MODELS.items()}


if __name__ == "__main__":
    for name, schema in generated().items():
        (FOLDER / name).write_text(json.dumps(schema, indent=2) + "\n")
