"""The wizard's questions on how much to pool."""

from . import console, values
from .job import Job
from .questions import menu

# Real units differ too, so an error that is assumed and is not there biases every reading.
OPERATOR_ERRORS = {
    "Not sure: assume no such error, unless repeated calibrations show one": None,
    "A careful expert: 0%": 0.0,
    "Routine lab work: about 3%": 0.03,
    "A class, where each group made its own standards: about 10%": 0.10,
}


def ask_trust(job: Job) -> Job:
    errors = list(OPERATOR_ERRORS.values())
    position = menu(
        "How far can the calibrations be trusted? A slip such as a mismeasured stock puts one unit's whole "
        "calibration off. The likelier that is, the more each unit is pulled towards the others.",
        [*OPERATOR_ERRORS, "Another percentage", "Advanced: set the degree and λ_A"],
    )
    if position > len(errors):
        return ask_settings(job)
    if position == len(errors):
        error = console.ask("By how many percent?", values.operator_error)
    else:
        error = errors[position]
    return job.with_inputs(operator_error=error, lambda_a=None)


def ask_settings(job: Job) -> Job:
    inputs = job.inputs
    degree, pull = (values.AUTO if each is None else f"{each:g}" for each in (inputs.degree, inputs.lambda_a))
    new_degree = console.ask(
        f"Degree of the shared curve, 1 to {values.HIGHEST_DEGREE} or auto [{degree}]:",
        values.degree,
        default=degree,
    )
    lambda_a = console.ask(
        f"λ_A: 0 for no pull, 1 for halfway to the cluster, or auto [{pull}]:",
        values.lambda_a,
        default=pull,
    )
    operator_error = inputs.operator_error if lambda_a is None else None
    return job.with_inputs(degree=new_degree, lambda_a=lambda_a, operator_error=operator_error)
