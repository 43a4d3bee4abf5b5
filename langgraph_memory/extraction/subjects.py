"""Tells when two statements that are alike are about different members of a household."""

import regex

from langgraph_memory.extraction import features

_OPENING = 4
_RELATIVES = frozenset(
    """
    wife husband partner girlfriend boyfriend son daughter kid child children baby mother mum mom
    father dad parent sister brother aunt uncle cousin niece nephew grandma grandpa grandmother
    grandfather grandson granddaughter friend colleague coworker neighbour neighbor flatmate
    roommate dog cat
    frau mann sohn tochter mutter vater eltern schwester bruder freund freundin oma opa hund katze
    esposa esposo marido mujer novia novio hijo hija madre padre mamá papá hermana hermano amigo
    amiga perro gato mulher filho filha mãe pai irmã irmão
    femme mari fils fille mère père sœur soeur frère copine copain ami amie chien
    moglie marito figlio figlia sorella fratello vrouw zoon dochter moeder vader zus broer
    żona mąż syn córka mama tata siostra eşim oğlum kızım annem babam kardeşim
    жена муж сын сына дочь дочка дочери мама мамы папа сестра сестры брат брата друг подруга
    زوجتي زوجي ابني ابنتي أمي أبي أختي أخي पत्नी पति बेटा बेटे बेटी माँ पिता बहन भाई
    """.split()  # noqa: SIM905
)
_UNSPACED_RELATIVES = regex.compile(
    "老婆|老公|妻|丈夫|儿子|女儿|孩子|妈|爸|哥|姐|弟|妹|朋友|同事|夫|息子|娘|母|父|兄|姉|友達"
    "|아내|남편|아들|딸|엄마|아빠|동생|친구"
)
_WORD = regex.compile(r"\w+")


def _relatives(text: str, words: int | None = None) -> set[str]:
    found = _WORD.findall(features.folded(features.both_ends(text)))[:words]
    named = {form for word in found for form in (word, word.removesuffix("s"))} & _RELATIVES
    return named.union(_UNSPACED_RELATIVES.findall(" ".join(found)[: words and 2 * words]))


def _opens_with_another(one: str, other: str) -> bool:
    if not (subject := _relatives(one, _OPENING)) or subject & _relatives(other):
        return False
    opening = features.names(" ".join(one.split()[:_OPENING]))  # "My sister Jo", and then "Jo".
    return opening.isdisjoint(_WORD.findall(features.folded(features.both_ends(other))))


def differ(one: str, other: str) -> bool:
    """Whether either text opens with a relative, friend or pet whom the other does not mention."""
    return _opens_with_another(one, other) or _opens_with_another(other, one)
