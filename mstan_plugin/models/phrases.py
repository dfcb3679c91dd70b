"""Finding the verbs of a sentence and their arguments."""

import functools
import re

from ..registry import PHRASE_EXTRACTORS

_TOKEN = re.compile(r"\w+(?:[-'\u2019]\w+)*|[^\w\s]")
_AUXILIARIES = frozenset(["am", "is", "are", "was", "were", "be", "been", "being", "do", "does", "did"])
_JOINERS = frozenset(["and", "then", "or", "but", "while", "before", "after", "as", ",", ";", "also"])
_PEOPLE = frozenset([
    "person", "man", "woman", "people", "men", "women", "boy", "girl", "lady", "guy", "child",
    "someone", "he", "she", "they", "who", "we",
])  # fmt: skip
_BEFORE_NOUN = ("DT", "PRP$", "JJ", "JJR", "JJS", "CD", "POS")
_OPENS_OBJECT = ("DT", "PRP$", "PRP", "RP")


@functools.cache
def _lexicon() -> dict[str, str]:
    """The commonest part of speech of each English word."""
    from textblob.en import lexicon

    return dict(lexicon.items())


def _could_be_verb(word: str) -> bool:
    """Whether the lexicon knows some form of the word as a verb, or its "-ing" form at all."""
    stems = {word} | {word.removesuffix(ending) for ending in ("s", "es", "ing", "ed")}
    stems |= {word.removesuffix("ies") + "y"} | {stem.removesuffix("e") for stem in stems}
    forms = (stem + ending for stem in stems for ending in ("", "e", "ing", "ed", stem[-1:] + "ing"))
    return any(form.endswith("ing") or _lexicon()[form].startswith("VB") for form in forms if form in _lexicon())


def _tag(word: str) -> str:
    guess = "VBG" if word.endswith("ing") else "NNS" if word.endswith("s") else "NN"
    return _lexicon().get(word, guess if word[0].isalnum() else ".")


def _find_verbs(words: list[str], tags: list[str]) -> list[bool]:
    """Most English verbs are also nouns ("washes", "drinking"), so the neighbours decide."""
    verbs: list[bool] = []
    open_clause = True  # no verb since the sentence or its last clause began
    for i, (word, tag) in enumerate(zip(words, tags, strict=True)):
        last, last_tag = (words[i - 1], tags[i - 1]) if i else ("", "")
        next_tag = tags[i + 1] if i + 1 < len(tags) else "."
        after_verb = bool(verbs) and verbs[-1]
        if last_tag in _BEFORE_NOUN and not (last in ("another", "one", "that") and tag.startswith("VB")):
            verb = tag in ("VBZ", "VBD", "VBP") and last_tag != "DT" and next_tag[:2] != "NN"
        elif tag.startswith("VB"):
            verb = True
        elif tag[:2] in ("NN", "JJ") and word not in _PEOPLE and _could_be_verb(word):
            verb = (
                word.endswith("ing")
                or (last in _PEOPLE and not after_verb)
                or (next_tag in _OPENS_OBJECT and not after_verb and last_tag != "IN")
                or (last == "to" and tag == "NN")
                or (last in _JOINERS and word.endswith("s") and next_tag[:2] != "VB" and any(verbs))
                or (open_clause and last_tag[:2] in ("NN", "RB") and word.endswith("s") and next_tag[:2] != "VB")
                or last == "then"
            )
        else:
            verb = False
        verbs.append(verb)
        open_clause = word in _JOINERS or (open_clause and not verb)
    return verbs


@PHRASE_EXTRACTORS.register_module()
class ChunkPhrases:
    """English verbs and the noun and prepositional phrases around them. It needs no download."""

    @staticmethod
    @functools.lru_cache(maxsize=1 << 17)
    def __call__(text: str) -> tuple[str, ...]:
        tokens = list(_TOKEN.finditer(text))
        words = [token[0].lower() for token in tokens]
        tags = [_tag(word) for word in words]
        chunks: list[list[int]] = [[]]
        for i, verb in enumerate(_find_verbs(words, tags)):
            if verb or words[i] in _JOINERS or not words[i][0].isalnum():
                chunks += [[i], []] if verb and words[i] not in _AUXILIARIES else [[]]
            elif tags[i] in ("IN", "TO") and words[i] != "of" and any(tags[j][:2] == "NN" for j in chunks[-1]):
                chunks.append([i])
            else:
                chunks[-1].append(i)
        function_words = ("IN", "TO", "RB", "RP", "DT", "MD", "CC", "WP", "WDT", "WRB", "EX")
        phrases = [
            text[tokens[chunk[0]].start() : tokens[chunk[-1]].end()]
            for chunk in chunks
            if any(tags[i] not in function_words for i in chunk)
        ]
        return tuple(dict.fromkeys(phrases))
