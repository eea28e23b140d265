"""`measure`: its options, and the prompts at the bench. It imports on use, so that --help stays quick."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict, replace

from ..errors import OptionError, ShrinkageError
from ..libraries import require_libraries
from ..measuring.session import Session, Setup, parse_standards
from ..options import Options, parse_number
from . import console
from .arguments import Inputs, Saving, activate_option, as_type, label_option, out_option, refuse_if
from .signals import stop_like_ctrl_c

if TYPE_CHECKING:
    from ..measuring.bench import Bench
    from ..measuring.run import Run
    from ..measuring.steps import Step

AS_ELSEWHERE = ("units", "exclude", "organism")
SKIP = "skip"
TO_GO_ON = "The readings so far are kept: `measure --resume` goes on."

_percent = as_type(lambda text: parse_number(text.removesuffix("%"), "a percentage"))


@click.command(short_help="Calibrate every OD sensor at once, with one set of vials.")
@click.option("--standards", metavar="0,0.1,...", type=as_type(parse_standards), help="The OD of each vial.")
@click.option("--organism", metavar="TEXT", help="What is in the vials. It goes into the names.")
@click.option("--device", metavar="NAME", help="One angle, such as od90. Default: od, which is every angle.")
@click.option("--units", metavar="A,B", multiple=True, help="Measure only these, beside calibrated others.")
@click.option("--exclude", metavar="A,B", multiple=True, help="Leave these units out.")
@click.option("--sets", metavar="N", type=int, help="How many vials there are of each standard. Default: 1.")
@click.option("--rpm", metavar="N", type=float, help="The stirring speed. Default: the units' usual one.")
@click.option(
    "--target", metavar="PCT", type=_percent, help="Offer more readings above this error. Default: 3."
)
@click.option("--resume", is_flag=True, help="Go on with the last session.")
@click.option("--demo", is_flag=True, help="Try it on a simulated cluster.")
@click.option(
    "--yes", "-y", is_flag=True, help="Save without asking. It still waits for Enter after each move."
)
@click.option("--dry-run", is_flag=True, help="Check the units, print the rounds, and read nothing.")
@activate_option
@label_option
@out_option
@click.option("--details", is_flag=True, help="Also show the statistics behind the verdict.")
@console.json_option
@click.pass_context
def measure(
    context: click.Context, /, resume: bool, demo: bool, details: bool, as_json: bool, **given: Any
) -> None:
    """Calibrate the whole cluster's OD sensors by moving one set of vials round it.

    It says which vial goes into which unit, reads them all at once, and checks for slips after each round.
    """
    saving = Saving(**{name: given.pop(name) for name in Saving.__struct_fields__})
    refuse_if(demo and resume, "The demo keeps nothing, so it cannot be resumed.")
    refuse_if(saving.out and not demo, "measure saves on the workers, so --out is for --demo only.")
    refuse_if(
        not (given["standards"] or resume or demo),
        "Give each vial's OD, as in --standards 0,0.1,0.4,0.8,1.6.",
    )
    require_libraries()
    inputs = Inputs(options=Options(), is_demo=demo, as_json=as_json, details=details)
    with ExitStack() as stack:
        try:
            chosen = Options.parse(**{name: given[name] for name in AS_ELSEWHERE})
            given |= {name: getattr(chosen, name) for name in AS_ELSEWHERE}
            given = {name: value for name, value in given.items() if value not in (None, ())}
            bench, session = _open_demo(given) if demo else _open(given, resume, saving, stack)
        except OptionError as error:
            raise click.UsageError(str(error), context) from None
        status = _dry_run(session, inputs) if saving.dry_run else _measure(bench, session, inputs, saving)
    context.exit(status)


def _open_demo(given: dict[str, Any]) -> tuple["Bench", Session]:
    from ..measuring.simulated import DEMO_STANDARDS, DEMO_UNITS, DemoBench
    from ..measuring.starting import new_session

    given.setdefault("standards", DEMO_STANDARDS)
    setup = Setup(**given)
    bench = DemoBench(setup.units or DEMO_UNITS, setup.standards)
    console.tell("This cluster is simulated, and so is the person who moves its vials, with a slip or two.")
    return bench, new_session(bench, setup)


def _open(given: dict[str, Any], resume: bool, saving: Saving, stack: ExitStack) -> tuple["Bench", Session]:
    from ..measuring.bench import ClusterBench
    from ..measuring.starting import new_session, resumed

    setup = None if resume else Setup(**given)
    bench = ClusterBench()
    if not saving.dry_run:
        stack.enter_context(bench.taken())
        stop_like_ctrl_c()  # so that the workers are told to stop
    last = bench.folder.latest()
    if setup:
        session = new_session(bench, setup)
        if last and last.rounds and not last.is_complete:
            console.tell(
                "The last session was not finished. To go on with that, press Ctrl-C and add --resume."
            )
        elif not saving.dry_run:
            bench.keep(session)
        return bench, session
    if last is None:
        raise ShrinkageError("There is no session to go on with. Start one with --standards.")
    if "target" in given:  # the one thing that the readings so far do not rest on
        last = replace(last, setup=Setup(**asdict(last.setup) | {"target": given["target"]}))
    for name, value in given.items():
        if value != (asdict(last.setup) | {"rpm": last.rpm})[name]:
            raise OptionError(
                f"The last session was started with another --{name}. Leave that out, or --resume."
            )
    return bench, resumed(bench, last)


def _dry_run(session: Session, inputs: Inputs) -> int:
    from ..display.measuring import introduction, plan_lines

    if inputs.as_json:
        console.tell(*introduction(session))
        rounds = [{unit: vial.od for unit, vial in placed.items()} for placed in session.plan]
        console.print_json(
            {"dry_run": True, "rounds": rounds, "rpm": session.rpm, "unreachable": session.dropped}
        )
    else:
        console.say(
            *introduction(session), "", *plan_lines(session), "", "Dry run: nothing was read or changed."
        )
    return console.PARTLY_DONE if session.dropped else console.DONE


def _measure(bench: "Bench", session: Session, inputs: Inputs, saving: Saving) -> int:
    from ..display.measuring import closing, introduction
    from ..fit import Fit
    from ..measuring.run import Run
    from ..measuring.simulated import DemoBench
    from ..saving.bookmark import preparing_run
    from .run import conclude

    def extra(fits: Sequence[Fit], say: console.Say) -> dict[str, Any]:
        read = [{unit: done.placed[unit].od for unit in done.signals} for done in run.session.rounds]
        if isinstance(bench, DemoBench) and fits[0].units:
            say(
                "The true curves are known here: the new ones are off by "
                f"{bench.true_error(fits[0]):.1%} on average."
            )
        return {"rounds": list(filter(None, read)), "rpm": session.rpm}

    console.tell(*introduction(session))
    run = Run(bench, session)
    try:
        while run.step:
            _take(run, run.step, waits=not (inputs.is_demo and saving.yes))
        console.tell("", closing(run.session))
        fits = run.finish()
    except (KeyboardInterrupt, ShrinkageError) as error:
        raise ShrinkageError(
            f"{str(error) or 'Stopped.'}\n{'' if inputs.is_demo else TO_GO_ON}".strip()
        ) from None
    with ExitStack() as stack:
        if not inputs.is_demo:
            console.tell(
                f"The units' own readings are saved on them, inactive, as {session.sensors[0].name}."
            )
            console.tell(
                *fits[0].inventory.unreachable.values(), *([] if run.session.is_complete else [TO_GO_ON])
            )
            stack.enter_context(preparing_run(asks=saving.asks))
        console.tell("")
        return conclude(fits, inputs, saving, extra)


def _take(run: "Run", step: "Step", *, waits: bool) -> None:
    from ..display.measuring import SKIPPING, moves_table, step_texts, step_title

    console.tell("", step_title(step, run.session), *step_texts(step))
    console.display(moves_table(step, run.session))
    is_wanted = _is_wanted(step, SKIPPING.get(step.kind)) if waits else True
    if is_wanted:
        console.tell(f"Reading {len(step.units)} at once...")
    console.tell(*(f"! {each}" for each in (run.read(step) if is_wanted else run.skip(step))))
    if sys.platform != "win32" and sys.stdin and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # an Enter pressed twice must not answer the next prompt


def _is_wanted(step: "Step", skipping: str | None) -> bool:
    """The end of a script's input declines an optional round, and stops at any other."""

    def parse(answer: str) -> bool:
        if answer and not (skipping and answer.lower() == SKIP):
            raise ShrinkageError("Press Enter alone to read, or Ctrl-C to stop.")
        return not answer

    other = f", or type {SKIP} to {skipping}" if skipping else ""
    try:
        return console.ask(f"Press Enter when the vials are in place{other}:", parse)
    except ShrinkageError:
        if step.kind == "offered":
            return False
        raise ShrinkageError(
            "The input ended, and each round needs an Enter once its vials are in place."
        ) from None
