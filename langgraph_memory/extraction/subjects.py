"""Tells when a statement still holds, although a later one is much like it."""

import regex

from langgraph_memory.extraction import features, kinds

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
_CLAUSE_END = regex.compile(r"[.,;\n。，]| (?:and|und|y|et|и) ")
_RARE = 0.2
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


def _rare_stems(text: str) -> set[str]:
    weights = features.word_weights(text, kinds.classifier().rarity)
    return {stem for stem, weight in weights.items() if weight > _RARE}


def says_more(one: str, other: str) -> bool:
    """Whether the first text has a rare word that the other lacks."""
    return not _rare_stems(one) <= _rare_stems(other)


def holds_more(one: str, other: str) -> bool:
    """Whether the first text has all the rare words of the other, and further ones."""
    return _rare_stems(one) > _rare_stems(other)


def leaves_an_order(old: str, new: str) -> bool:
    """Whether the old text gives several orders, and the new one does not touch them all."""
    if features.folded(old).startswith(features.folded(new).rstrip(".!") + " "):
        return True
    clauses = list(filter(_rare_stems, _CLAUSE_END.split(features.both_ends(old))))
    if len(clauses) < 2:
        return False
    orders = [each for each in clauses if kinds.classifier().read(each).traits.order > 0.2]
    return len(orders) > 1 and any(_rare_stems(new).isdisjoint(_rare_stems(c)) for c in orders)
