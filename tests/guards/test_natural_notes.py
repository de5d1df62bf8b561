"""The guards let through what a good model writes, and still stop its near misses."""

import pytest

from memorist.guards.differences import may_replace
from memorist.guards.grounding import Grounded, Ungrounded
from tests.guards.test_grounding import check
from tests.support.scripted import fact, facts, replacing


@pytest.mark.parametrize(
    ("message", "note"),
    [
        ("I gave up coffee.", "The user no longer drinks coffee."),
        ("I left Acme last month, I'm at Birch now.", "The user no longer works at Acme."),
        ("I don't work at Acme anymore.", "The user left Acme."),
        ("I used to live in Paris.", "The user no longer lives in Paris."),
        ("I sold my Honda and bought a Tesla.", "The user no longer owns a Honda."),
        ("Tom and I broke up.", "The user is no longer with Tom."),
        ("I've never been to Japan but I'd love to go.", "The user would like to visit Japan."),
        ("I'm lactose intolerant.", "The user cannot tolerate lactose."),
        ("Ich rauche nicht mehr.", "Der Nutzer hat mit dem Rauchen aufgehört."),
        ("Ich hasse Rosenkohl.", "Der Nutzer mag keinen Rosenkohl."),
        ("Dejé de fumar.", "El usuario ya no fuma."),
        ("Odio el cilantro.", "Al usuario no le gusta el cilantro."),
        ("我戒烟了。", "用户不再吸烟。"),
        ("Meine Tochter heißt Lena.", "Die Tochter des Nutzers heißt Lena."),
        ("Meine Schwester wohnt in Köln.", "Die Schwester des Nutzers wohnt in Köln."),
        ("We moved to NYC in 2019.", "The user moved to New York City in 2019."),
        ("I live in the UK.", "The user lives in the United Kingdom."),
        ("i live in sf and work at stripe", "The user lives in San Francisco."),
        ("I mostly code in JS.", "The user mostly codes in JavaScript."),
    ],
)
def test_a_natural_note_is_grounded(message, note):
    assert isinstance(check(note, message), Grounded)


@pytest.mark.parametrize(
    ("message", "note"),
    [
        ("I left Acme last month, I'm at Birch now.", "The user no longer works at Birch."),
        ("I left Acme for Birch.", "The user no longer works at Birch."),
        ("I sold my Honda and bought a Tesla.", "The user no longer owns a Tesla."),
        ("I moved to Porto.", "The user no longer lives in Porto."),
        ("I moved from Paris to Porto.", "The user no longer lives in Porto."),
        ("I left Paris to live in Porto.", "The user no longer lives in Porto."),
        ("I used to live in Paris.", "The user never lived in Paris."),
        ("I've never been to Japan but I'd love to go.", "The user has been to Japan."),
        ("I don't want to visit Japan, but I want to travel.", "The user wants to visit Japan."),
        ("I'm used to living in Paris.", "The user no longer lives in Paris."),
        ("I live in the UK.", "The user lives in the United States."),
        ("I live in Porto.", "The user lives in Porto with Ian Norris."),
        ("Meine Schwester wohnt in Köln.", "Der Nutzer wohnt in Köln."),
    ],
)
def test_its_near_miss_is_not(message, note):
    assert isinstance(check(note, message), Ungrounded)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The user is a teacher.", "The user works as a nurse."),
        ("La usuaria es profesora.", "La usuaria trabaja como enfermera."),
        ("The user's current employer is Acme.", "The user's new employer is Birch."),
        ("The user's home is in Porto.", "The user's new apartment is in Lisbon."),
        ("The user's daughter Mia is 6.", "Mia is 7 years old."),
        ("Der Nutzer raucht.", "Der Nutzer hat mit dem Rauchen aufgehört."),
        ("Der Nutzer wohnt in Berlin.", "Seit März 2024 wohnt der Nutzer in Hamburg."),
        ("Der Nutzer wohnt in Berlin.", "Am 2024-03-09 ist der Nutzer nach Hamburg gezogen."),
        ("El usuario vive en Sevilla.", "Desde marzo de 2024, el usuario vive en Valencia."),
        ("El usuario vive en Sevilla.", "El 9 de marzo de 2024, el usuario se mudó a Valencia."),
        ("La hermana del usuario vive en Lima.", "La hermana del usuario se mudó a Quito."),
        ("用户在阿里工作。", "用户跳槽到了腾讯。"),
        ("用户的女儿五岁。", "用户的女儿六岁了。"),
    ],
)
def test_a_new_value_may_replace_the_old_in_either_order(old, new):
    assert may_replace(new, old, ("en",))
    assert may_replace(old, new, ("en",))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("La hermana del usuario vive en Lima.", "El usuario vive en Quito."),
        ("La hermana de la usuaria vive en Lima.", "La madre de la usuaria vive en Quito."),
        ("Die Schwester der Nutzerin wohnt in Köln.", "Die Nutzerin wohnt in Bonn."),
        ("Seit 2024 wohnt die Schwester des Nutzers in Köln.", "Der Nutzer wohnt in Bonn."),
        ("The user's new bike is red.", "The user's new phone is black."),
        ("The user's daughter Mia is 6.", "Mia's teacher is 40."),
        ("The user's daughter Mia is 6.", "Eva is 7 years old."),
        ("The user is tall.", "The user works as a nurse."),
    ],
)
def test_a_fact_of_another_person_or_thing_may_not(one, other):
    assert not may_replace(one, other, ("en",))
    assert not may_replace(other, one, ("en",))


def test_what_has_ended_is_retired(modelled, server):
    held, ended = "The user works at Acme.", "The user no longer works at Acme."
    server.queue("extractor", facts(fact(held)), facts(fact(ended)))
    server.always("linker", replacing((ended, held), about="user: employer"))
    modelled.remember("I work at Acme.", user_id="ana", session_id="a", at="2024-01-05")
    modelled.remember("I left Acme!", user_id="ana", session_id="b", at="2024-04-05")
    assert [note.text for note in modelled.notes(user_id="ana")] == [ended]
    assert [note.text for note in modelled.notes(user_id="ana", as_of="2024-02-01")] == [held]
