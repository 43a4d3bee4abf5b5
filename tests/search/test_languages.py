"""Words are matched by their stems in each language, and the English embedder does no harm."""

import pytest

from tests.search.memories import search

RUSSIAN = ["Мой брат живёт в Казани", "Я люблю зелёный чай", "Завтра у меня встреча с врачом"]
ARABIC = ["أخي يعيش في عمان", "عندي موعد مع الطبيب غدا", "اشتريت سيارة جديدة"]
GERMAN = ["Mein Bruder wohnt in Kassel", "Ich habe morgen einen Termin", "Das Auto ist kaputt"]
SPANISH = ["Mi hermano vive en Lugo", "Tengo una cita con el médico", "El coche está en el taller"]
CHINESE = ["我弟弟住在上海", "我明天要去看医生", "我买了一辆新车", "我喜欢喝绿茶"]


@pytest.mark.parametrize(
    ("wanted", "others", "question"),
    [
        ("Вчера я купил машину", RUSSIAN, "машина"),
        ("Вчера я купил машину", RUSSIAN, "Какая у меня машина?"),
        ("أحب الشاي بالنعناع", ARABIC, "شاي"),
        ("قهوتي بلا سكر", ARABIC, "القهوة"),
        ("Ich spiele gern mit den Hunden", GERMAN, "Hund"),
        ("Los sábados canto con mis amigas", SPANISH, "cantar"),
        ("我的猫叫团子，它很怕打雷", CHINESE, "我家的猫叫什么名字？"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"vector": None}])
def test_another_form_of_a_word_finds_it_first(wanted, others, question, options):
    assert search([wanted, *others], question, **options)[0] == 0
