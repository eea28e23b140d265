"""Which organism a calibration was made on. The host's files do not record it, so its name must say."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from ..options import Options
from ..words import printable
from .devices import device_of
from .record import Calibration

ORGANISM_KEY = "organism"  # in a provenance
SAME_SERIES_DAYS = 30  # a calibration from longer before an organism is first named was made for another

# Two words stand for their short forms too: "Escherichia coli" for "E. coli" and "coli".
_SPELLINGS = {
    "yeast": "yeast, yeasts, Saccharomyces cerevisiae, Saccharomyces, Scer, BY4741, BY4742, BY4743, S288C, "
    "W303, CEN.PK",
    "E. coli": "Escherichia coli, Escherichia, K-12, MG1655, W3110, BW25113, BL21, DH5a, DH5alpha, DH5α, "
    "DH10B, JM109, REL606, Nissle",
    "Bacillus": "Bacillus subtilis, Bacillus, Bsub",
    "B. megaterium": "Bacillus megaterium",
    "Pseudomonas": "Pseudomonas putida, Pseudomonas, KT2440",
    "P. aeruginosa": "Pseudomonas aeruginosa, PAO1",
    "P. fluorescens": "Pseudomonas fluorescens, SBW25",
    "Pichia": "Pichia pastoris, Pichia, Komagataella phaffii, Komagataella, GS115",
    "S. pombe": "Schizosaccharomyces pombe, Schizosaccharomyces, fission-yeast",
    "Yarrowia": "Yarrowia lipolytica, Yarrowia",
    "Kluyveromyces": "Kluyveromyces marxianus, Kluyveromyces, K.lactis",
    "Candida": "Candida albicans, Candida",
    "Vibrio": "Vibrio natriegens, Vibrio, Vnat",
    "Corynebacterium": "Corynebacterium glutamicum, Corynebacterium",
    "Lactobacillus": "Lactobacillus plantarum, Lactobacillus",
    "Lactococcus": "Lactococcus, L.lactis",
    "Staphylococcus": "Staphylococcus aureus, Staphylococcus, staph",
    "Salmonella": "Salmonella",
    "algae": "algae, microalgae",
    "Chlorella": "Chlorella, C.vulgaris",
    "Chlamydomonas": "Chlamydomonas reinhardtii, Chlamydomonas, chlamy",
    "Synechocystis": "Synechocystis, PCC6803",
    "Synechococcus": "Synechococcus elongatus, Synechococcus, PCC7942",
    "": "yeast-extract, yeast-ext, yeast-nitrogen, yeast-peptone",  # these are media
}
# "Pichia yeast" is one organism, where "E. coli and yeast" is a mixture.
_KINDS_OF = {
    "yeast": {"Pichia", "S. pombe", "Yarrowia", "Kluyveromyces", "Candida"},
    "Bacillus": {"B. megaterium"},
    "Pseudomonas": {"P. aeruginosa", "P. fluorescens"},
    "algae": {"Chlorella", "Chlamydomonas", "Synechocystis", "Synechococcus"},
}
_MOST_WORDS = 12  # in one spelling
_GLUED = re.compile(r"^(?:od|cal)(?=.{4})|(?<=.{4})(?:od|cal|calib|calibration|curve)$")  # as in "yeastcal"


def _words(text: str) -> list[str]:
    """In lower case. "EcoliK12_june" has four."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def folded(organism: str) -> str:
    """Equal for spellings that differ only in case and separators."""
    return "".join(_words(organism))


def _short_forms(spelling: str) -> set[str]:
    genus, _, species = spelling.partition(" ")
    is_binomial = genus.isalpha() and species.isalpha() and species.islower() and len(species) > 3
    return set(map(folded, [spelling, genus[0] + species, species] if is_binomial else [spelling]))


_KNOWN = {
    form: organism
    for organism, spellings in _SPELLINGS.items()
    for spelling in spellings.split(", ")
    for form in _short_forms(spelling)
}


def _phrases(words: Sequence[str], start: int) -> Iterator[tuple[str, int]]:
    """The runs of whole words from `start` on, longest first, and where each ends."""
    for end in range(min(start + _MOST_WORDS, len(words)), start, -1):
        yield (phrase := "".join(words[start:end])), end
        yield _GLUED.sub("", phrase), end


@lru_cache(maxsize=4096)
def recognised(text: str) -> str:
    """The common organism that a text names, or "". A mixture counts as an organism of its own."""
    words, found, start = _words(text), set(), 0
    while start < len(words):
        phrase, start = next((each for each in _phrases(words, start) if each[0] in _KNOWN), ("", start + 1))
        found.add(_KNOWN.get(phrase, ""))
    return " and ".join(sorted(each for each in found if each and not found & _KINDS_OF.get(each, set())))


@lru_cache(maxsize=4096)
def mentions(text: str, organism: str) -> bool:
    """Whether the text spells it out, in whole words."""
    words, forms = _words(text), _short_forms(organism)
    return any(phrase in forms for start in range(len(words)) for phrase, _ in _phrases(words, start))


def usual_name(organism: str) -> str:
    return recognised(organism) or organism


def is_species(organism: str) -> bool:
    """Whether it is just a spelling of a common organism, and names no strain."""
    return folded(organism) in _KNOWN and not any(map(str.isdigit, organism))


def is_for(calibration: Calibration, organism: str) -> bool:
    """For a calibration that has been through `identified`."""
    own = calibration.organism
    return own == recognised(organism) if recognised(organism) else mentions(own, organism)


def identified(calibration: Calibration, options: Options) -> Calibration:
    """With its `organism` under the usual name. That is "" if nothing says, or the device does not care."""
    wanted, organism = options.organism or "", ""
    if device_of(calibration).depends_on_organism:
        recorded = (calibration.provenance or {}).get(ORGANISM_KEY)
        stated = printable(recorded) if isinstance(recorded, str) else calibration.organism
        text = stated or calibration.name
        if wanted and not recognised(wanted) and mentions(text, wanted):
            organism = stated or wanted
        else:
            organism = recognised(text) or stated
        if not organism and (calibration.unit, calibration.name) in options.use:
            organism = usual_name(wanted)
    return calibration if organism == calibration.organism else replace(calibration, organism=organism)


def presumed(measured: Sequence[Calibration], *, beside_named: bool) -> dict[tuple[str, str], str]:
    """(unit, name) -> organism, for calibrations that name none in a cluster that clearly works on one.

    A unit that has a named calibration as well may have moved on to an organism that is on no list, so its
    others are taken only if `beside_named`.
    """
    named = [each for each in measured if each.organism]
    units = {each.unit for each in named}
    if len({each.organism for each in named}) != 1 or 2 * len(units) < len({each.unit for each in measured}):
        return {}
    first = min(each.created_at for each in named)
    doubtful = {each.name for each in measured if each.unit in units}  # one name is one organism on all units
    return {
        (each.unit, each.name): named[0].organism
        for each in measured
        if not each.organism
        and (first - each.created_at).days <= SAME_SERIES_DAYS
        and (beside_named or each.name not in doubtful)
    }
