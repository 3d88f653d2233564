"""Words that any request to a coding agent may use. They name no subject, however rare they are in one ledger.

`resume` would rather waste a line than miss one, so it drops only `OF_ANY_STEP`. A hook favours silence, and drops all.
"""

_OF_ANY_STEP = """
add better build change check continue create finish first fix get give implement improve keep make need needed needs
new next one put run see start step support take try two update use work write
"""
_OF_ANY_PROMPT = """
able actual agent ahead allow almost along already always another answer anything api app application apply approach
area arg argument around array ask assert avoid away back bad base basic begin behavior behaviour best big bit block
body bool bottom branch break bring broke broken bug built bump call care careful case cause choose class clean clear
cli close code codebase come command comment commit common compare compile complete config configuration confirm
consider const constant contain content context convert copy correct count cover crash current data day dead debug
decide decision def default define delete dependency describe description design detail dev diff different dir directory
doc document documentation done drop easy edge edit editor effect eight else empty end enough ensure entry env
environment err error etc even every everything exact example exception execute exist exit expect explain extra fact
fail failure false far fast feature feel field file final find fine five flag folder follow format found four free full
func function general generate git github given go going gone good got great guide half handle handler happen hard head
hello help helper high hold hour idea ignore implementation import include index info information init input inside
install instead int invalid issue item js json kept key kind know known large last late later latest leave left less
level lib library like line link lint linter list little load local log logic long look loop lot low made main manual
match maybe md mean merge message method mind minute miss mistake mode modify module month move name never nice nine
node none normal note nothing notice null number object often old open option origin output package page parameter part
pass past path people per perhaps pick place plan point possible pr prefer previous print private probably problem
process program project proper provide public pull push py python question quick rather read readme ready real reason
rebase recent refactor reference remain remember remove rename replace repo report repository request require resolve
rest result return revert review rewrite right root safe said say scratch script second section seem self send sent set
setting setup seven several short show side similar simple simply since single six size skip slow small solve someone
something sort source specific speed split src state status still stop str string structure stuff style suggest summary
sure system task tell ten test text thank thing think third thought three time today together told tool top total
traceback true ts turn txt type understand undo unit unused user usual util valid value var variable verify version via
wait want warn way week well went whole within without word written wrong wrote year zero
"""
# "-er" is not taken off, since it makes a subject of a common verb, as in "picker" and "loader".
_COMPARATIVES = """
bigger cleaner clearer closer earlier easier faster harder higher larger longer lower newer nicer older quicker safer
shorter simpler slower smaller
"""
OF_ANY_STEP = frozenset(_OF_ANY_STEP.split())
_EVERYDAY = OF_ANY_STEP.union(_OF_ANY_PROMPT.split(), _COMPARATIVES.split())
_ENDINGS = ("s", "es", "ed", "ing", "ings", "ly", "est")


def is_everyday(word: str) -> bool:
    """Also true of a single letter, and of a number unless it is long enough to name something, as a port does."""
    word = word.lower()
    if word in _EVERYDAY or (len(word) == 1 and word.isascii()) or (word[0].isdigit() and len(word) < 4):
        return True
    stems = (word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending) and len(word) > len(ending))
    return any(form in _EVERYDAY for stem in stems for form in (stem, f"{stem}e", _singled(stem)))


def _singled(stem: str) -> str:
    """Undo the spelling that an ending brings, as in "logg-ing" and "tri-ed"."""
    return stem[:-1] if stem[-2:] == stem[-1] * 2 else stem[:-1] + "y" if stem.endswith("i") else stem
