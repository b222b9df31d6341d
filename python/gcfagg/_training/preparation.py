"""From the user's views to the inputs that a network trains on."""

from .._data import Views
from .inputs import Inputs
from .neighbours import agreement_weights
from .preprocessing import Preprocessing
from .run import Run
from .shared_settings import SharedSettings


def training_inputs(data: Views, preprocessing: Preprocessing, settings: SharedSettings, run: Run) -> Inputs:
    """Fits `preprocessing`, the views' weights included."""
    preprocessing.fit(data, run.seed)
    inputs = Inputs(data, preprocessing, run.device)
    if not isinstance(settings.view_weights, str):
        preprocessing.weigh(settings.view_weights)
    elif settings.view_weights == "agreement":
        preprocessing.weigh(agreement_weights(inputs, run.seed))
    inputs.keep_on_device()
    return inputs
