"""The paper's recipe on three of its data sets, and its ablation on MNIST-USPS.

    python benchmarks/paper.py DATA_FOLDER

Takes over an hour of one core. Run it again to continue: finished runs are skipped, and others resume.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from suite import labelled
from timing import RESULTS

import gcfagg
import gcfagg_ext
from gcfagg._compare import Results
from gcfagg._engine.presets import preset
from gcfagg._engine.settings import GCFAGG, LOSSES
from gcfagg._store.files import CHECKPOINT

HERE = Path(__file__).parent
PAPER = preset(GCFAGG, "paper", 0)

# Contrastive epochs, and losses.
DATA_SETS: dict[str, tuple[int, tuple[str, ...]]] = {
    "Synthetic3d": (100, ("sgcl",)),
    "Prokaryotic": (50, ("sgcl",)),
    "MNIST-USPS": (100, LOSSES),
}


def fit(
    data: gcfagg.Views, checkpoint: Path, seed: int, loss: str, settings: dict[str, int]
) -> gcfagg.GCFAgg:
    model = gcfagg.GCFAgg(
        len(np.unique(np.asarray(data.labels))),
        preset="paper",
        loss=loss,
        settings=settings,
        random_state=seed,
        verbose=True,
    )
    return model.fit(data.views, checkpoint=checkpoint, resume=True, checkpoint_seconds=300)


def branch(pretrained: Path, checkpoint: Path, loss: str, epochs: int) -> None:
    """Pretraining depends on neither setting, so this is the checkpoint that a whole run would have made."""
    tensors, document = CHECKPOINT.read(pretrained)
    document["settings"] |= {"loss": loss, "epochs": epochs}
    CHECKPOINT.write(checkpoint, tensors, document)


@torch.no_grad()
def file_order_labels(model: gcfagg.GCFAgg, data: gcfagg.Views) -> np.ndarray:
    """As the released code does it: each 256 consecutive rows attend to each other."""
    network = model._model.network
    views = [torch.tensor(view, dtype=torch.float32, device=model.device_) for view in data.views]
    batches = zip(*(view.split(256) for view in views), strict=True)
    consensus = torch.cat([network(batch).consensus for batch in batches]).cpu().numpy()
    return KMeans(model.n_clusters_, n_init=PAPER.kmeans_starts, random_state=model.seed_).fit_predict(
        consensus
    )


def run(name: str, loss: str, arguments: argparse.Namespace) -> dict[str, Any]:
    data, epochs = labelled(arguments.data, name), DATA_SETS[name][0]
    epochs, shortened = (1, {"pretrain_epochs": 1}) if arguments.quick else (epochs, {})
    stem = f"{name}-seed{arguments.seed}" + "-quick" * arguments.quick
    pretrained, checkpoint = (arguments.work / f"{stem}-{part}.safetensors" for part in ("pretrained", loss))
    resumed = checkpoint.exists()
    if not resumed:
        fit(data, pretrained, arguments.seed, "sgcl", {**shortened, "epochs": 0})
        branch(pretrained, checkpoint, loss, epochs)
    start = time.process_time()
    model = fit(data, checkpoint, arguments.seed, loss, {**shortened, "epochs": epochs})
    seconds = time.process_time() - start
    clusterings = {"anchored": model.labels_}
    if loss.startswith("sgcl"):  # the other losses cluster the views' mean, in which rows never interact
        clusterings["file_order"] = file_order_labels(model, data)
    checkpoint.unlink()
    return {
        "data": name,
        "loss": loss,
        "seed": arguments.seed,
        **{
            embedding: gcfagg.metrics.scores(np.asarray(data.labels), labels)
            for embedding, labels in clusterings.items()
        },
        "last_loss": round(model.history_["loss"][-1], 3),
        "cpu_seconds_after_pretraining": None if resumed else round(seconds),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "operations": gcfagg_ext.info(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "paper", help="for checkpoints")
    parser.add_argument("--results", type=Path, default=RESULTS / "paper.jsonl")
    parser.add_argument("--quick", action="store_true", help="one epoch of each phase; records nothing")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)

    results = Results(arguments.results)
    for name in arguments.only:
        for loss in DATA_SETS[name][1]:
            if arguments.quick:
                print(run(name, loss, arguments))
            elif not results.where(data=name, loss=loss, seed=arguments.seed):
                results.add(run(name, loss, arguments))


if __name__ == "__main__":
    main()
