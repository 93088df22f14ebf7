"""The training loop: a budget of steps or minutes, validation as it goes, and checkpoints to resume from."""

import hashlib
import itertools
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from ..datasets.samples import Sample
from ..inference.predictor import Predictor
from ..model import Model, load_model
from ..network.weights import weights_of
from ..scoring.evaluation import score_model
from ..scoring.summary import OVERALL, Row
from ..spec import ModelSpec
from ..support.errors import SbcError
from ..support.locate import DEFAULT_MODEL
from .batches import BatchMaker
from .checkpoint import Progress, load_checkpoint, save_checkpoint
from .finishing import finish
from .folder import CHECKPOINT, abandon, claim_folder, has_progress, has_recipe, recipe_text, write_log, write_model
from .keeping import LEAST_KEPT, why_lost
from .learner import Learner
from .recipe import Recipe
from .start import narrowed
from .team import Team
from .weak_labels import is_weak, strengthen

CHECKPOINT_SECONDS = 30
HEADLINE = ("bPQ", "mPQ", "detection F1", "detection recall", "class accuracy")
CPU_TILES_A_MINUTE = 600
FEWEST_FINISHING_TILES, FINISHING_SHARE = 16, 0.1

log = logging.getLogger("sbc_wsi")


def train(
    model: Model,
    recipe: Recipe,
    training: Sequence[Sample],
    validation: Sequence[Sample],
    out: Path,
    team: Team,
    overwrite: bool = False,
) -> Model:
    """Train `model` into the folder `out`, going on from its checkpoint if there is one."""
    with claim_folder(out, recipe_text(recipe, _identity(model, training)), team, overwrite) as finished:
        if finished:
            log.info("%s is already trained", out)
            return load_model(out)
        samples = _strengthened(training, model.spec.class_names, recipe, team)
        maker = BatchMaker(samples, recipe, model.spec.mpp, team.device)
        # By the recipe's seed alone, a model that is trained further would see the very tiles that it has learned.
        seed = recipe.seed, int(model.network_sha256[:8], 16)
        model = narrowed(model, maker)
        learner = Learner(model, recipe, team)
        _Training(model.spec, learner, maker, validation, out).run(seed)
        if team.leads:
            most = max(FEWEST_FINISHING_TILES, FINISHING_SHARE * expected_tiles(recipe, team.device))
            model = finish(model.spec, learner.network, maker, most)
            if recipe.start and (cause := why_lost(load_model(recipe.start), model, maker.samples, team.device)):
                abandon(out)
                raise SbcError(f"training failed, and no model was written: {cause}")
            write_model(out, model)
    return model


def expected_tiles(recipe: Recipe, device: torch.device) -> float:
    """About how many tiles a training will see, so that what comes before and after it can be in proportion."""
    by_steps = (recipe.steps or math.inf) * recipe.batch * recipe.accumulate
    by_minutes = recipe.minutes * CPU_TILES_A_MINUTE if recipe.minutes and device.type == "cpu" else math.inf
    return min(by_steps, by_minutes)


def holds_training(out: Path, model: Model, recipe: Recipe, training: Sequence[Sample]) -> bool:
    """Whether `out` has this very training, finished or not."""
    return has_recipe(out, recipe_text(recipe, _identity(model, training)))


def _strengthened(samples: Sequence[Sample], names: Sequence[str], recipe: Recipe, team: Team) -> Sequence[Sample]:
    if not any(map(is_weak, samples)):
        return samples
    log.info("Finding the nuclei of the images that have no outlines")
    # A new network has no opinion to correct, so the bundled model gives one.
    with Predictor(load_model(recipe.start or DEFAULT_MODEL), team.device) as finder:
        return list(finder.each(lambda s: strengthen(s, finder, recipe, names) if is_weak(s) else s, samples))


def _identity(model: Model, samples: Sequence[Sample]) -> str:
    """What must be the same, beside the recipe, for a checkpoint to belong to this training."""
    digest = hashlib.sha256(f"{model.sha256} {len(samples)}".encode())
    for index in range(0, len(samples), 1 + len(samples) // 1000):
        sample = samples[index]
        for values in (sample.rgb[::16, ::16], sample.instances[::2, ::2], sample.allowed):
            digest.update(values.tobytes())
    return digest.hexdigest()


def _headline(scores: Row) -> Row:
    shown = {name: scores[name] for name in HEADLINE if name in scores}
    if scores.get("detection recall", 1) < LEAST_KEPT:
        shown.pop("class accuracy", None)  # of the few nuclei that are still found, it would flatter
    return shown


class _Training:
    def __init__(
        self, spec: ModelSpec, learner: Learner, make_batch: BatchMaker, validation: Sequence[Sample], out: Path
    ) -> None:
        self.spec, self.learner, self.make_batch, self.validation, self.out = spec, learner, make_batch, validation, out
        self.recipe, self.team = recipe, team = learner.recipe, learner.team
        tiles_a_step = recipe.batch * recipe.accumulate * team.size
        by_epochs = math.ceil(recipe.epochs * len(make_batch.samples) / tiles_a_step) if recipe.epochs else math.inf
        self.steps = min(recipe.steps or math.inf, by_epochs)
        # Validating takes seconds out of the budget, so it comes once a minute at most.
        self.validations = min(recipe.validations, math.ceil(recipe.minutes or recipe.validations))
        self.progress = Progress()
        if has_progress(out):
            self.progress = load_checkpoint(out / CHECKPOINT, learner.network, self.learner.optimisers)
            log.info("Resuming at step %d", self.progress.step)
        self.losses: list[dict[str, torch.Tensor]] = []

    def run(self, seed: tuple[int, ...]) -> None:
        recipe, progress = self.recipe, self.progress
        seeds = ((*seed, self.team.rank, n) for n in itertools.count(progress.step * recipe.accumulate))
        batches, done = map(self.make_batch, seeds), self._done()
        started, saved = None, time.monotonic()
        while done < 1:
            self.losses.append(self.learner.step(itertools.islice(batches, recipe.accumulate), done))
            started = started or time.monotonic() - progress.seconds  # the first step may spend minutes on compiling
            progress.step += 1
            progress.seconds = time.monotonic() - started
            done = self._done()
            reached = int(done * self.validations)
            if done < 1 and (reached > progress.validations or time.monotonic() - saved > CHECKPOINT_SECONDS):
                self._record(validate=reached > progress.validations)
                progress.validations, saved = reached, time.monotonic()
                self._save()
        self._record(validate=True)
        self._save()

    def _done(self) -> float:
        """The share of the budget that is spent: of the steps or of the minutes, whichever runs out first."""
        minutes = self.progress.seconds / 60 / (self.recipe.minutes or math.inf)
        return max(self.progress.step / self.steps, self.team.leaders(minutes))

    def _record(self, validate: bool) -> None:
        progress, means = self.progress, self._mean_losses()
        if not math.isfinite(means.get("loss", 0)):
            raise SbcError(f"training diverged by step {progress.step}; lower the recipe's learning_rate")
        if not self.team.leads:
            return
        entry = {"step": progress.step, "seconds": round(progress.seconds, 1), "training": means}
        shown = {"loss": means["loss"]} if means else {}
        if validate and self.validation:
            with Predictor(Model(self.spec, weights_of(self.learner.network)), self.team.device, "half") as predictor:
                entry["validation"] = table = score_model(predictor, self.validation)
            shown |= _headline(table[OVERALL])
        figures = "".join(f", {name} {value:.3f}" for name, value in shown.items())
        log.info("step %d, %.1f min%s", progress.step, progress.seconds / 60, figures)
        progress.log.append(entry)
        write_log(self.out, progress.log, curves=validate)

    def _mean_losses(self) -> dict[str, float]:
        """Of the steps since the last call."""
        steps, self.losses = self.losses, []
        names = steps[0] if steps else ()
        return {name: torch.stack([step[name] for step in steps]).mean().item() for name in names}

    def _save(self) -> None:
        if self.team.leads:
            save_checkpoint(self.out / CHECKPOINT, self.learner.network, self.learner.optimisers, self.progress)
