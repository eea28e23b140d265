"""The wizard: choose, say how far to trust, preview, adjust and confirm. It changes nothing itself."""

from ..calibrations.choosing import candidates
from ..errors import ShrinkageError
from ..words import counted
from . import console
from .job import Job, Proposal
from .loading import selection_for
from .picking import pick_calibrations, pick_devices
from .points import review_points
from .questions import menu
from .trust import ask_settings, ask_trust

SAVE, ADJUST, QUIT = "save", "adjust", "quit"
_DECISIONS = {"y": SAVE, "yes": SAVE, "a": ADJUST, "adjust": ADJUST, "n": QUIT, "no": QUIT}


def run_wizard(job: Job, where: str) -> tuple[Proposal, bool]:
    """The last proposal shown, and whether to save it. `where` completes "Save 5 new calibrations ..."."""
    job = _first_questions(job)
    proposal = job.propose()
    while True:
        job.show(proposal)
        question = f"Save {counted(len(proposal.plan.changes), 'new calibration')} {where}?"
        decision = console.ask(f"{question} y = yes, a = adjust, n = no [n]:", _decision, default="n")
        if decision != ADJUST:
            return proposal, decision == SAVE
        job, proposal = _refitted(job, proposal)


def _first_questions(job: Job) -> Job:
    """What an option has settled is not asked."""
    if job.inputs.device is None:
        job = pick_devices(job)
    if _has_a_choice(job):
        job = pick_calibrations(job)
    job.select()  # with nothing to pool, ask no more
    return ask_trust(job) if job.inputs.operator_error is None and job.inputs.lambda_a is None else job


def _has_a_choice(job: Job) -> bool:
    """Also refuses a wrong --use before the table could pass over it."""
    if selection_for(job.inputs, job.inventory, job.devices).pools:
        return True
    units = job.inventory.units
    return any(sum(bool(candidates(job.inventory, u, device)) for u in units) > 1 for device in job.devices)


def _decision(answer: str) -> str:
    if answer.lower() not in _DECISIONS:
        raise ShrinkageError("Answer y, a or n.")
    return _DECISIONS[answer.lower()]


def _refitted(job: Job, proposal: Proposal) -> tuple[Job, Proposal]:
    steps = {
        "Keep or drop points, on one unit or on all": lambda: review_points(job, proposal),
        "Pick other calibrations, or skip units": lambda: pick_calibrations(job),
        "Say how far the calibrations can be trusted": lambda: ask_trust(job),
        "Advanced: set the degree and λ_A": lambda: ask_settings(job),
    }
    while True:
        adjusted = list(steps.values())[menu("What would you like to adjust?", list(steps))]()
        try:
            return adjusted, adjusted.propose()
        except ShrinkageError as error:
            console.tell(str(error), "That change was not made.", "")
