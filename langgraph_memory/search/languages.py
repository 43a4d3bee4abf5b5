"""Tells a text's language, as far as choosing a stemmer and stop words needs."""

import unicodedata
from collections.abc import Collection

import regex

ENGLISH = "english"

# The most frequent function words, without accents. They are stop words in their own language.
_FUNCTION_WORDS = {
    ENGLISH: "a an the and or but if of to in on at by for with from as is are was were be been "
    "being am do does did done have has had having i me my myself we us our you your he him his "
    "she her it its they them their this that these those what which who whom whose when where "
    "why how would can could should might s t m re ve ll d not no so than then there about into "
    "up out any some",
    "spanish": "el la los las un una unos unas de del al a en y o que es son soy esta estoy con "
    "por para mi mis tu su sus yo me se lo le no como cual donde cuando quien tengo tiene muy pero",
    "portuguese": "o a os as um uma de do da dos das em no na nos nas e ou que sou esta estou com "
    "por para meu minha meus minhas eu me se nao como qual onde quando quem tenho tem muito mas",
    "french": "le la les l un une de du des d a au aux en et ou que qu qui est sont suis avec pour "
    "dans sur mon ma mes je j tu il elle nous vous me m se ne n pas ce c quel quelle quand ai",
    "italian": "il lo la i gli le l un una di del della dei a al alla in nel nella e o che sono "
    "con per su da mio mia miei io mi si non come quale qual dove quando chi ho ha molto ma",
    "german": "der die das den dem des ein eine einen einem einer und oder ist sind bin war mit "
    "fur von zu im in an am auf bei ich du er sie es wir mein meine meinen meinem meiner mir mich "
    "nicht was wie wo wann wer welche habe hat dass aber",
    "dutch": "de het een en of is zijn ben was met voor van te in op aan bij ik je jij hij ze we "
    "mijn me niet wat hoe waar wanneer wie welke heb heeft dat die maar",
    "swedish": "en ett den det och eller ar var med for av till i pa om jag du han hon vi min "
    "mitt mina mig inte vad hur nar vem vilken har att som men",
    "danish": "en et den det og eller er var med for af av til i pa om jeg du han hun vi min mit "
    "mine mig meg ikke hvad hva hvor hvem har at som men",
    "finnish": "ja tai on ovat olen oli ei en mina minun minulla sina han se etta mutta kun mika "
    "mita missa milloin kuka kanssa",
    "turkish": "bir ve veya bu su o ben benim bana sen biz icin ile de da mi mu ne nerede kim "
    "hangi nasil var yok degil ama cok",
    "indonesian": "yang dan atau di ke dari ini itu saya aku kamu dia kami untuk dengan tidak ada "
    "adalah apa siapa kapan mana sudah akan",
}
FUNCTION_WORDS = {name: frozenset(words.split()) for name, words in _FUNCTION_WORDS.items()}
_ENCODED = {name: frozenset(words.encode().split()) for name, words in _FUNCTION_WORDS.items()}
_FOREIGN = frozenset().union(*_ENCODED.values()) - _ENCODED[ENGLISH]

# A word in one of these scripts has its stemmer whatever the text around it is in.
_BY_SCRIPT = {
    "CYRILLIC": "russian",
    "ARABIC": "arabic",
    "GREEK": "greek",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
_OTHER_SCRIPTS = (
    "и в во не на я с со что как а но у к по из за о от для это мой моя мое мои меня мне мы ты вы "
    "он она они где когда кто какой какая какие ли бы "
    "في من على إلى عن أن ما ماذا هل هو هي أنا هذا هذه مع لا و أين متى "
    "的 了 是 我 你 他 她 它 们 吗 呢 吧 啊 呀 很 也 都 就 这 那 在 和 "
    "の は が を に と で も か"
)
OTHER_SCRIPTS_STOP_WORDS = frozenset(_OTHER_SCRIPTS.split())
_LETTER, _LATIN = regex.compile(r"\p{L}"), regex.compile(r"\p{Latin}")


def language_of(words: Collection[bytes]) -> str:
    """Return the language of a text's lower-case words in Latin letters. In doubt, English."""
    if _FOREIGN.isdisjoint(words):
        return ENGLISH
    distinct = set(words)
    counts = {name: len(distinct & listed) for name, listed in _ENCODED.items()}
    best = max(counts, key=counts.__getitem__)
    # One such word may be part of a name, as in "Rio de Janeiro".
    return best if counts[best] > 1 else ENGLISH


def language_of_script(word: str) -> str | None:
    """Return the stemmer's name for a word whose script settles it."""
    return _BY_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0])


def latin_share(text: str) -> float:
    """Return the share of a text's letters that are Latin, or 1 if it has none."""
    if text.isascii():
        return 1.0
    letters = len(_LETTER.findall(text))
    return len(_LATIN.findall(text)) / letters if letters else 1.0
