"""Closed classes of words, in English and the commonest other languages.

A word that is listed nowhere counts as content, so an unknown language errs towards "different".
"""

from memorist.text.dates.english_words import NUMBERS
from memorist.text.dates.rules import numbered


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


def spellings(entries: str) -> dict[str, str]:
    """Map each slash-separated spelling of an entry to its first."""
    return {word: entry.split("/")[0] for entry in entries.split() for word in entry.split("/")}


FIRST_PERSON = listed(
    """i me my mine myself we our ours ich mich mir mein meine meinen meinem meiner wir yo mi mis
    je j moi mon ma mes eu meu minha io mio ik mijn я меня мой моя 我 我们 私 僕"""
)
USER = listed(
    """user users nutzer nutzers nutzerin benutzer benutzers benutzerin usuario usuaria usuário
    usuária utilisateur utilisatrice utente gebruiker пользователь пользователя 用户 用戶 ユーザー
    사용자 사용자는 kullanıcı użytkownik användaren käyttäjä χρήστης
    المستخدم המשתמש उपयोगकर्ता ผู้ใช้"""
)
SECOND_PERSON = listed("you your yours yourself ya du dein deine tu tú vous 你 您")
THIRD_PERSON = listed("he she his her him 他 她")
ASSISTANT = listed("assistant assistent asistente assistente ассистент 助手 助理 アシスタント")
ARTICLES = listed(
    """a an the der die das den dem des ein eine einen einem einer el la los las un una le les l
    une il lo gli o os um uma het een"""
)
FILLERS = listed("really currently actually presently indeed")
CONJUNCTIONS = listed("and or und oder y et ou e и или 和 与 或 と")
CLAUSE_OPENERS = listed(
    "but because although though while whereas so since aber sondern pero mais mas но 但 但是"
)
FUNCTION_WORDS = (
    ARTICLES
    | FILLERS
    | CONJUNCTIONS
    | CLAUSE_OPENERS
    | SECOND_PERSON
    | THIRD_PERSON
    | listed(
        """s m re ve ll d am is are be been being was were has have had having do does did doing
        will would can could shall should may might must of in on at to for from with by as about
        into onto than that this these those it its they them their theirs there here which who
        whom whose what when where why how then also too very just such some any each if up out
        himself herself themselves itself hers us quite lot lots much yet still both well oh hey
        hi wow ok okay thanks ist sind bin hat habe haben im zu zum zur von mit bei für auf aus
        nach sich es er sie de del en al con por para que se su sus está estoy soy est suis au à
        dans pour avec em na da é di è van в на с у к по 的 了 是 在 很 也 都 着 吗 呢 吧 啊
        は が を に で の も です ます"""
    )
)
NEGATIONS = listed(
    """not no never none nobody nothing neither nor without cannot non nicht kein keine keinen
    keinem keiner keines nie niemals nichts ohne nunca jamás sin ni nada ne pas jamais sans aucun
    aucune não nao sem nem senza mai niet geen nooit zonder inte ikke ingen aldrig ei değil
    yok nu không tidak bukan не нет никогда без ні δεν όχι لا ليس لم لن לא אין नहीं ไม่ 不 没 沒
    无 無 未 非 ない ません なかった 안 못 않 없"""
)
# Phrases that hold a negation and deny nothing.
IDIOMS = (
    r"(?:can'?t|cannot|couldn'?t) (?:wait|believe|help|agree more|be happier)|not (?:only|just)"
    r"|no (?:problem|worries|doubt|matter|wonder)|nothing (?:like|beats|better)|why not"
    r"|(?:never|won't|don't) forget|can't (?:stop|get enough|live without|imagine)"
    r"|(?:do|is|are|should|would|did|was)n't (?:you|i|it|we|they)(?=[.?!]|$)"
    r"|不错|不过|不仅|不但|非常|未来|无论|无线"
)
YES = listed(
    """yes yeah yep yup sure correct right exactly indeed absolutely definitely ja sí si oui sim
    да 是 是的 对 嗯 はい 네"""
)
NO = listed("no nope nah never not nein non não нет 不 没 いいえ")

NUMBER_WORDS = (
    {word: value for word, value in NUMBERS.items() if word not in ARTICLES}
    | {"zero": 0, "twice": 2, "dozen": 12}
    | numbered("first second third fourth fifth sixth seventh eighth ninth tenth", 1)
    | numbered("zwei drei vier fünf sechs sieben acht neun zehn", 2)
    | numbered("dos tres cuatro cinco seis siete ocho nueve diez", 2)
    | numbered("deux trois quatre cinq six sept huit neuf dix", 2)
    | numbered("два/две три четыре пять шесть семь восемь девять десять", 2)
)
MULTIPLIERS = {"hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
HAN_DIGITS = numbered("零/〇 一 二/两/兩 三 四 五 六 七 八 九", 0)
HAN_MULTIPLIERS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}

SYMBOLS = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yuan", "%": "percent"}
# Read as units only after a number.
UNITS = spellings(
    """mg/milligram/milligrams g/gram/grams kg/kilo/kilos/kilogram/kilograms mcg/μg ml
    l/litre/litres/liter/liters pound/pounds/lb/lbs/gbp oz/ounce/ounces mm cm
    m/metre/metres/meter/meters
    km/kilometre/kilometres/kilometer/kilometers mile/miles/mi foot/feet/ft inch/inches mph
    dollar/dollars/usd/bucks euro/euros/eur yuan/yen/元 cent/cents percent c/celsius f/fahrenheit
    second/seconds/sec minute/minutes/min/mins hour/hours/h/hr/hrs day/days week/weeks
    month/months year/years/yr/yrs am pm kb mb gb tb 毫克 克 公斤 千克 毫升 升 公里 米"""
)
DAY_WORDS = listed(
    """yesterday today tomorrow tonight weekend weekends gestern heute morgen ayer hoy mañana hier
    demain 昨天 今天 明天"""
)
