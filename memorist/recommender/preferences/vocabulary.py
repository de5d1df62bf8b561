"""The words in which people say what they like and want. English is covered best."""

import re


def _any(phrases: str) -> str:
    """A pattern for any of the comma-separated ones."""
    return "(?:" + "|".join(" ".join(part.split()) for part in phrases.split(",")) + ")"


_LIKES = _any(
    """lov(?:e|es|ed|ing), lik(?:e|es|ed|ing), enjoy(?:s|ed|ing)?, ador(?:e|es|ed),
    prefer(?:s|red)?, (?:a |an )?(?:\\w+ )?(?:fan|lover) of, a sucker for, fond of, keen on,
    interested in, partial to, obsessed with, hooked on, (?:crazy|mad|passionate) about, into,
    care for, (?:can't|cannot) get enough of, a (?:soft spot|preference|taste) for"""
)
_DISLIKES = _any(
    """(?:so|totally|completely) over, (?:can't|cannot) do,
    hat(?:e|es|ed|ing), dislik(?:e|es|ed), detests?, loathes?, despises?, avoid(?:s|ing)?,
    (?:can't|cannot|can not|couldn't) (?:stand|bear|stomach|handle|abide),
    (?:gone|went|going) off, (?:sick and tired|sick|tired|bored|weary) of,
    (?:bored|fed up|done|finished) with, bored by, had enough of,
    lost (?:all |my |his |her |their )?(?:interest in|taste for), allergic to,
    (?:gave|given) up(?: on)?, (?:grown|grew) out of,
    (?:stay|stays|steer|steers) (?:away from|clear of),
    (?:stopped|quit) (?:watching|reading|buying|playing|eating|drinking|liking|listening to)"""
)
# These say something of taste only when denied: "I don't watch horror".
_HABITS = _any("watch(?:es)?, reads?, buys?, eats?, drinks?, plays?, listens? to")
_WANTS = _any(
    """wants?, needs?, fancy, feel like, in the mood for, looking for, up for, craving,
    (?:would|'d) (?:like|love|prefer)"""
)
_MEDIA = _any(
    """films?, movies?, flicks?, shows?, series, books?, novels?, stories, story, songs?,
    music, albums?, games?, genres?, items?, products?, titles?"""
)
_FAVOURITE = r"(?:all-time )?favou?rite(?: \w+){{0,3}}? (?:is|are)"
_ABROAD_DISLIKES = _any(
    """ich hasse, ich mag (?:keine?n?|nicht), odio, detesto, odeio, (?:ya )?no me gustan?,
    je déteste, je n'aime (?:pas|plus), (?:eu )?não gosto (?:mais )?de, non mi piacc?(?:e|iono)"""
)
_ABROAD_LIKES = _any(
    """ich (?:liebe|mag), me (?:gustan?|encantan?), j'(?:aime|adore), (?:eu )?gosto de, adoro,
    mi piacc?(?:e|iono)"""
)
CUE = re.compile(
    rf"(?<!\w)(?:(?P<abroad_dislike>{_ABROAD_DISLIKES})|(?P<abroad_like>{_ABROAD_LIKES})"
    rf"|(?P<dislike>{_DISLIKES})|(?P<want>{_WANTS})|(?P<favourite>{_FAVOURITE})"
    rf"|(?P<like>{_LIKES})|(?P<habit>{_HABITS}))(?![\w'-])"
    r"|(?P<wide_dislike>我(?:很|最|现在|已经)*(?:不再?喜欢|不爱看|讨厌))"
    r"|(?P<wide_like>我(?:很|最|非常|现在)*(?:喜欢|爱看))",
    re.I,
)
# One word of most cues, by which the keyword index finds the texts that are worth reading.
CUE_WORDS = """love enjoy adore prefer fan fond keen obsessed hooked favourite favorite hate dislike
detest loathe despise avoid stand sick tired bored fed allergic anymore longer recommend suggest
hasse liebe mag odio odeio gusta gustan encanta encantan déteste aime gosto 喜欢 讨厌"""

DENIAL = re.compile(r"n't\b|\b(?:not|never|no longer|hardly|dont|doesnt|didnt|cannot)\b", re.I)
FORMERLY = re.compile(r"\b(?:used to|once|formerly|previously)\b", re.I)
_ADVERBS = _any(
    """really, absolutely, totally, completely, honestly, actually, truly, simply, definitely,
    mostly, usually, generally, particularly, especially, personally, recently, lately,
    currently, finally, seriously, strongly, utterly, genuinely, thoroughly, frankly, normally,
    formerly, previously, only"""
)
# What may stand between a subject and its verb.
_BETWEEN = _any(
    """am, is, are, was, were, been, be, have, has, had, do, does, did, would, will, can, won't,
    (?:do|does|did|have|has|is|are|was|would|ca)n'?t, not, never, no longer, used to, once,
    just, still, also, so, very, quite, rather, pretty, too, all, that, much, always, now, even,
    kind of, sort of, kinda, a bit, getting, gotten, got, get, grown, become, started, come to, to,
    more, super, both, back, ever, big, such, hardly, dont, doesnt, didnt, """
    + _ADVERBS
)
AUXILIARIES = re.compile(rf"(?:'(?:m|ve|d|re|ll)\b)?(?:\s*\b{_BETWEEN}(?![\w']))*\s*$", re.I)
SELF = re.compile(r"(?:\b(?:i|im|ive|we|user)|\b(?:my|our|user's)(?P<owns>))$", re.I)
OPENERS = re.compile(
    rf"(?:\W|\b(?:and|but|so|well|oh|ok|okay|yes|yeah|also|now|please|these days|"
    rf"{_ADVERBS})\b)*",
    re.I,
)
# After these, what follows is not the user's own claim.
UNCLAIMED = re.compile(
    r"\b(?:if|unless|whether|wish|suppose|imagine|pretend|says?|said|thinks|thought|assumes?|"
    r"claims?|told|asked|doubt|n't think|don't think|not that|not true)\b",
    re.I,
)

_GOOD = _any(
    """great, good, brilliant, amazing, wonderful, fantastic, excellent, awesome, superb,
    perfect, the best, my (?:thing|jam|cup of tea), for me, (?:my|the user's) favou?rites?"""
)
_BAD = _any(
    """bad, awful, terrible, boring, dull, dreadful, horrible, rubbish, overrated, the worst,
    useless, disappointing, a waste, too \\w+ for me"""
)
VERDICT = re.compile(
    rf"(?P<topic>.+?)(?:(?:'s| (?:is|are|was|were))(?P<how>(?:n't| not| no longer| just| so| very"
    rf"| \w+ly)*) (?:(?P<good>{_GOOD})|{_BAD})| "
    r"(?:(?:bores?|annoys?|disgusts?) me|gives? me nightmares))\b",
    re.I,
)
BAN = re.compile(
    r"\b(?:no more|(?:stop|quit|don't|do not|never) (?:recommend|suggest|show|offer)(?:ing)?"
    r"(?: me)?)\b",
    re.I,
)

# In a request, these turn what follows into something unwanted, and those into something wanted.
_REFUSALS = _any(
    """(?:anything|everything|all|any \\w+) (?:but|except|other than), no, not,
    nothing(?! but), none, never, neither, without, except, excluding, exclude, skip, minus,
    less, fewer, dont, (?:do|does|is|are|wo|ca|should|would)n't, (?:other|rather) than,
    instead of, (?:apart|aside) from, a break from, kein(?:e[nmrs]?)?, ohne, nichts?, sin, sem,
    sans, senza, nada de, pas d[e'], rien de"""
)
_RENEWALS = _any(
    """and (?:love|like|want|prefer), make it,
    something, nothing but, just, only, maybe, preferably, ideally, give me, show me, i want,
    i'd"""
)
TURN = re.compile(
    r"(?<!\w)(?:why not|(?P<indifferent>(?:don't|do not|wouldn't) mind)|"
    rf"(?P<no>{_DISLIKES}|{_REFUSALS}(?: (?:like|{_WANTS})(?: to (?:watch|see|read|buy))?)?)"
    rf"|{_RENEWALS})(?!\w)|(?P<wide_no>不要|不想看?|别)",
    re.I,
)
CLAUSE_END = re.compile(
    r"([,;:，；、]|\s[-–—]+\s|—|(?<!anything )(?<!everything )(?<!nothing )"
    r"\b(?:but|though|although|however|whereas|while|because|aber|pero|mais(?! de)|"
    r"(?:and|so)(?= (?:i|we|my|he|she|they)\b))\b)",
    re.I,
)
LIST_JOINT = re.compile(r"\s(?:and|or|nor|&|und|oder|y|ou|et)\s|/|和", re.I)
EITHER = re.compile(r"\s(?:or|oder|ou)\s|或", re.I)
CONTRAST = re.compile(
    r"\b(?:except(?: for)?|apart from|other than|rather than|instead of|not|but)\b", re.I
)
COMPARISON = re.compile(r"\b(?:more|better) than\b", re.I)
PREFERRED_TO = re.compile(r"(?<=\w) (?:to|over)\b", re.I)
WANING = re.compile(r"\b(?:less(?: and less)?\W*$|as a (?:kid|child|teen\w*)|when I was)", re.I)
# "I need to call the doctor" is no wish for an item.
OTHER_ERRAND = re.compile(r"\s*to (?!watch|see|read|buy|get|play|eat|drink|listen|hear|try)", re.I)
# After a comma, these start a new thought and not the next entry of a list.
NEW_THOUGHT = re.compile(
    r"(?:to|so|give|show|find|recommend|suggest|try|please|more|an?|funny|short|light|fun|cheap)\b",
    re.I,
)
NON = re.compile(r"\bnon[- ](\w+)", re.I)
NOT_NOW = re.compile(r"not (?:tonight|today|now|this time)\W*$", re.I)
TOPIC_END = re.compile(
    r"\b(?:since|when|whenever|after|until|unless|if|so much|a lot|at all|these days|"
    r"any ?more(?=\W*$)|"
    r"(?:right |for )?now|with (?:my|our|friends)|for (?:me|my|a while)|as a|"
    r"at (?:night|the moment)|"
    r"on (?:\w+days?|weekends?)|(?:this|last) (?:evening|night|week|weekend|month|year))\b",
    re.I,
)
# "I hate the drama at work" and "I love my children" are about a life, not about a catalogue.
PERSONAL = re.compile(r"\b(?:my|our|your|you|him|her|how|between|at (?:work|home|school))\b", re.I)
OTHERS = re.compile(r"(?:he|she|they|my|our|his|her|their|the user's)\b", re.I)
HAS_VERB = re.compile(r"\b(?:i|we|he|she|they|it|you|my|is|are|was|were|has|have|does|did)\b", re.I)
# "I love the feeling of it" and "I love being outside" seldom mean a kind of item.
OCCASION = re.compile(
    r"(?:the|this|that|those|is|of|(?!watch|read|play|listen|eat|drink)[a-z]+ing(?= ))\b"
)
# Their stems are those of common tags that mean something else.
UNSTEMMED = re.compile(r"\b(animal)s?\b", re.I)
FOR_NOW = re.compile(r"\b(?:tonight|today|right now|this (?:evening|weekend))\b", re.I)
THE_ITEM = re.compile(r"\W*(?:it|this|this one|them|these)?\W*", re.I)
FILLER = re.compile(
    rf"\b(?:{_MEDIA}|{_WANTS}|"
    + _any(
        """another, love, something, surprise me,
        anything, everything, stuff, things?, ones?, kinds?, sorts?, types?, please,
        thanks, recommend\\w*, suggest\\w*, give, find, get, watch(?:ing)?, see(?:ing)?,
        read(?:ing)?, buy(?:ing)?, listen(?:ing)?, like, good, great, nice, really, much, bit,
        lately, recently,
        tonight, today, actually, honestly, especially, completely, totally, either, maybe, instead,
        preferably, ideally, rather, mood, else, next, would, still, filme[ns]?, películas?, etwas,
        algo, les?, las?, los, de, des"""
    )
    + r")\b|电影|片|了",
    re.I,
)
# Everyday words for the labels that catalogues commonly use.
LABELS = {
    "comedy": "funny, hilarious, laugh, humour, humor, humorous, comedic, sitcom",
    "horror": "scary, creepy, spooky, frightening, slasher",
    "romance": "romantic",
    "romance comedy": "romcom, rom com",
    "sci fi": "science fiction, scifi",
    "science fiction": "sci fi, scifi",
    "animation": "animated, cartoon",
    "children": "kid",
    "thriller": "suspense, suspenseful",
    "mystery": "whodunit, whodunnit",
    "crime": "gangster",
    "western": "cowboy",
}
