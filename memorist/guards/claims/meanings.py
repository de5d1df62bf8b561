"""Open-class words whose meaning the guards need: synonyms, opposites and kinds of attribute."""

from .grammar import listed, spellings

SYNONYMS = spellings(
    """like/love/enjoy/adore/fond/fan/passionate/mag/liebt/liebe/gusta/encanta/aime/喜欢/爱
    dislike/hate/detest/loathe/despise/hasst/hasse/odia/odio/déteste/讨厌 call/name
    live/reside/based/wohnt/wohne/lebt/lebe/住 buy/purchase begin/start/commence finish/complete
    stop/quit/cease child/kid mother/mom/mum father/dad grandmother/grandma grandfather/grandpa
    dog/puppy/pup/doggo cat/kitten/kitty car/automobile/vehicle bike/bicycle film/movie
    photo/picture/pic/photograph doctor/physician lawyer/attorney sofa/couch apartment/flat
    holiday/vacation shop/store big/large/huge small/little/tiny fast/quick/rapid ill/sick
    happy/glad afraid/scared/fear/frightened learn/study want/wish plan/intend
    work/job/employed leave/depart football/soccer favourite/favorite/fave/fav colour/color
    usually/normally/typically often/frequently/regularly every/each cost/price day/daily
    grateful/thankful/appreciate/gratitude recommend/suggest/advise help/assist speak/fluent
    move/relocate allergy/allergic marry/wed own/possess congratulate/congrats
    important/crucial/vital/essential"""
)
OPPOSITES = listed(
    """like/dislike buy/sell win/lose begin/stop open/close before/after above/below more/less
    most/least increase/decrease accept/reject pass/fail lend/borrow early/late good/bad best/worst
    always/rarely often/rarely alive/dead enable/disable allow/forbid confirm/cancel marry/divorce
    marry/single high/low hot/cold morning/evening morning/night arrive/leave older/younger min/max
    minimum/maximum over/under on/off for/against for/from to/from inside/outside he/she his/her
    and/or can/must break/repair"""
)
# Words that deny without a negation.
DENIALS = listed(
    """dislike avoid stop lack unable refuse free fail rarely hardly barely former instead
    difficult struggle trouble uncertain unsure miss skip impossible allergy lose rather
    intolerant"""
)
# Ways to say that something has ended, and ways to deny that it goes on; words are spaced.
ENDED = (
    r"left|sold|(?:gave|given|gives?|broke|broken|split) up|(?:broke|broken) off"
    r"|(?<!am )(?<!\bm )(?<!is )(?<!are )(?<!get )(?<!got )used to|moved (?:out|away|from)"
    r"|resigned|retired|divorced|cancell?ed|dropped|ditched|died|passed away|graduated|laid off"
    r"|aufgehört|aufgegeben|gekündigt|verkauft|verlassen|getrennt|ausgezogen|gestorben"
    r"|dej[éó]|dejado|vend(?:í|ió)|renunci[éó]|romp(?:í|ió|imos)|murió"
    r"|戒|辞职|离 职|离 开|分 手|离婚|卖"
)
NO_LONGER = r"no longer|any ?more|any longer|(?:nicht|kein\w*)(?: \w+){0,3} mehr|ya no|不 再"
# People and pets whose facts are not their owner's.
RELATIONS = listed(
    """mother father parent son daughter child baby brother sister sibling wife husband partner
    spouse girlfriend boyfriend fiancé fiancée friend boss manager colleague coworker neighbour
    neighbor roommate aunt uncle cousin niece nephew grandmother grandfather dog cat mutter vater
    sohn tochter bruder schwester madre padre hijo hija hermano hermana mère père fils fille frère
    sœur 哥哥 弟弟 姐姐 妹妹 妈妈 爸爸 儿子 女儿 妻子 丈夫 朋友 同事"""
)
# Words that announce a new state of affairs.
CHANGES = listed(
    """now anymore longer again instead stop begin switch change move sell become became reschedule
    postpone cancel replace resign retire promote divorce upgrade graduate join aufgehört 跳槽 入职
    leave die migrate transfer drop raise former previously jetzt
    inzwischen umgezogen gezogen ahora mudó maintenant désormais déménagé agora mudou ora теперь
    переехал переехала 现在 不再 改 换 搬 已经 戒 辞职 引っ越"""
)
# Properties that hold one value at a time, each with the words that speak of it.
ATTRIBUTES = {
    "home": listed(
        """live move home address residence city location rent settle apartment
        wohnt wohne lebt umgezogen gezogen
        vive vivo mudó habite déménagé mora mudou abita живет живёт переехал переехала 搬 引っ越"""
    ),
    "work": listed(
        """work occupation profession career company workplace employment hire resign retire
        promote unemployed fired arbeitet arbeite trabaja travaille trabalha lavora работает 工作
        辞职 上班 跳槽 入职 employer"""
    ),
    "diet": listed("diet vegetarian vegan pescatarian keto eat meat 吃素"),
    "partner": listed(
        """marry engaged divorce single dating widowed separated wife husband girlfriend boyfriend
        fiancé fiancée spouse marital verheiratet geschieden 结婚 离婚 单身"""
    ),
    "car": listed("drive car fährt"),
    "age": listed("age old turned 岁"),
}
# Words that make a statement a wish or a guess.
HEDGES = listed("want plan hope might may maybe perhaps probably consider should would will ll")
# Words that a rewording may add or drop: "works as a nurse", "comes from Brazil".
EMPTY_WORDS = listed("work come call own get go make take thing person now old located 有 个 去")
# Words that say little of what a statement is about.
LIGHT_WORDS = (EMPTY_WORDS - {"work", "old"}) | listed(
    """like want mention say tell share express believe think feel find recently ask state describe
    consider use new good great time way one other all more include through during after before
    over especially specifically value grateful important emphasize acknowledge offer provide show
    interest experience encourage spend activity various something"""
)
