"""One step of a measuring session, run for the browser."""

from collections.abc import Sequence

from ..display.measuring import STAYS, closing, introduction, moves_table, started, step_texts, step_title
from ..errors import ShrinkageError
from ..measuring.bench import ClusterBench
from ..measuring.run import Run
from ..measuring.session import Session
from ..measuring.starting import new_session, resumed
from ..words import counted
from .messages import BenchScreen, FindSession, MeasuringTask, ResumeMeasuring, StartMeasuring, TakeRound
from .previews import preview_of


def perform(task: MeasuringTask) -> str | BenchScreen:
    bench = ClusterBench()
    with bench.taken():
        last = bench.folder.latest()
        if isinstance(task, FindSession):
            return _described(last) if last and last.rounds else ""
        if isinstance(task, StartMeasuring):
            session = new_session(bench, task.setup)
        elif last is None or (isinstance(task, TakeRound) and task.turn[0] != last.started.isoformat()):
            raise ShrinkageError("Another session has been started since. Abort, and run the protocol again.")
        elif isinstance(task, ResumeMeasuring):
            session = resumed(bench, last)
        else:
            return _take(Run(bench, last), task)
        bench.keep(session)
        return _screen(Run(bench, session), introduction(session))


def _described(last: Session) -> str:
    state = (
        "was measured to the end, and its result can be shown again" if last.is_complete else "is unfinished"
    )
    return f"The session of {started(last)} {state}. It has {counted(len(last.readings), 'reading')}."


def _take(run: Run, task: TakeRound) -> BenchScreen:
    """An answer to an earlier screen reads nothing, since the vials are not where this round wants them."""
    if run.step is None or task.turn != _turn(run):
        return _screen(run, [])
    return _screen(run, run.skip(run.step) if task.is_skipped else run.read(run.step))


def _turn(run: Run) -> tuple[str, str]:
    """Which session this is, and which step of it."""
    return run.session.started.isoformat(), f"{len(run.session.rounds)} {run.step and run.step.placed}"


def _screen(run: Run, news: Sequence[str]) -> BenchScreen:
    if (step := run.step) is None:
        preview = preview_of(run.finish())
        texts = (*news, closing(run.session), *preview.verdicts)
        return BenchScreen(title="All read", paragraphs=texts, turn=_turn(run), preview=preview)
    rows = moves_table(step, run.session).rows
    moves = "\n".join(
        f"{vial}: {'stays in' if source == STAYS else f'{source} →'} {target}"
        for vial, source, target in rows
    )
    return BenchScreen(
        title=step_title(step, run.session),
        paragraphs=(*news, *step_texts(step), moves),
        turn=_turn(run),
        can_skip=step.kind != "planned",
    )
