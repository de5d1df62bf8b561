"""Reading tastes and requests out of a user's words."""

import pytest

from memorist.recommender.preferences.parse import requested_wishes, stated_wishes

SIGNS = {1: "+", 0: "=", -1: "-"}


def signed(wishes):
    return [SIGNS[(w.strength > 0) - (w.strength < 0)] + w.topic for w in wishes if w.topic]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I've gone off horror", ["-horror"]),
        ("Honestly, I’ve really gone off horror since the baby came.", ["-horror"]),
        ("I love westerns but hate musicals.", ["+westerns", "-musicals"]),
        ("I love westerns and can't stand musicals", ["+westerns", "-musicals"]),
        ("I hate horror, westerns and musicals", ["-horror", "-westerns", "-musicals"]),
        ("I don't like horror any more", ["-horror"]),
        ("I no longer enjoy horror", ["-horror"]),
        ("I'm not a big fan of war films", ["-war films"]),
        ("I'm really into film noir these days", ["+film noir"]),
        ("im not into horror", ["-horror"]),
        ("I don't watch horror", ["-horror"]),
        ("I don't hate horror", ["=horror"]),
        ("I used to hate horror, but now I love thrillers", ["=horror", "+thrillers"]),
        ("I used to love horror", ["-horror"]),
        ("I prefer comedies to dramas", ["-dramas", "+comedies"]),
        ("I prefer to watch comedies", ["+to watch comedies"]),
        ("I like thrillers but not horror", ["+thrillers", "-horror"]),
        ("I like anything except horror", ["-horror"]),
        ("I like anything but horror", ["-horror"]),
        ("I enjoy films like Alien", ["+films like Alien"]),
        ("My favourite genre is fantasy", ["+fantasy"]),
        ("I loved My Fair Lady", ["+My Fair Lady"]),
        ("Horror isn't really my thing", ["-Horror"]),
        ("Musicals bore me", ["-Musicals"]),
        ("Love westerns!", ["+westerns"]),
        ("Please stop recommending horror", ["-horror"]),
        ("No more gel pens please", ["-gel pens please"]),
        ("I hate horror, what else is there?", ["-horror"]),
        ("The user dislikes horror films.", ["-horror films"]),
        ("The user's favourite genre is fantasy.", ["+fantasy"]),
        ("My sister loves horror but I prefer comedies", ["+comedies"]),
        ("My wife and I love westerns", ["+westerns"]),
        ("I really don't want any more war movies", ["-any more war movies"]),
        ("I'm so over superhero films", ["-superhero films"]),
        ("I'm back into horror", ["+horror"]),
        ("I loved horror as a kid", ["-horror"]),
        ("I used to hate horror but now I love it", ["=horror", "+horror"]),
        ("I enjoy comedies more than dramas", ["-dramas", "+comedies"]),
        ("I hate to say it but I love musicals", ["+musicals"]),
        ("I've gone off horror, give me comedies", ["-horror"]),
        ("I don't enjoy romcoms, to be honest", ["-romcoms"]),
        ("Horror gives me nightmares", ["-Horror"]),
        ("Ich mag keine Western", ["-Western"]),
        ("Ya no me gusta el terror", ["-el terror"]),
        ("我不喜欢恐怖片", ["-恐怖片"]),
    ],
)
def test_a_stated_taste_is_read(text, expected):
    assert signed(stated_wishes(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "My sister loves horror",
        "Emily loved horror",
        "My family loves horror",
        "The user's sister loves horror.",
        "My sister loves horror and hates comedies",
        "My sister is odd but loves horror",
        "My sister's favourite genre is horror",
        "My sister thinks horror is great",
        "My sister says I love horror",
        'He wrote "Hello. I love horror."',
        "Do I like horror?",
        "If I liked horror, I would go",
        "I watched a horror film",
        "I haven't watched Alien",
        "I ran into a horror fan",
        "It was like a horror film",
        "I hate the drama at work",
        "I love my children",
        "I need to call the doctor",
        "",
    ],
)
def test_other_words_state_no_taste(text):
    assert signed(stated_wishes(text)) == []


def test_a_note_may_call_the_user_by_name():
    assert signed(stated_wishes("Ana loves horror.", ["Ana"])) == ["+horror"]
    assert signed(stated_wishes("Ana's sister loves horror.", ["Ana"])) == []


def test_a_mood_is_told_from_a_taste():
    texts = ["I'm in the mood for horror", "No more horror tonight", "I love horror"]
    assert [stated_wishes(text)[0].passing for text in texts] == [True, True, False]


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("something funny, no war films", ["+funny", "-war films"]),
        ("no war films, something funny", ["-war films", "+funny"]),
        ("no horror, funny", ["-horror", "+funny"]),
        ("no horror, war or crime", ["-horror", "-war", "-crime"]),
        ("a comedy without romance", ["+a comedy", "-romance"]),
        ("anything but horror", ["-horror"]),
        ("nothing but horror", ["+horror"]),
        ("funny but not romantic", ["+funny", "-romantic"]),
        ("I don't want something scary", ["-scary"]),
        ("I'm tired of westerns", ["-westerns"]),
        ("I can't stand musicals", ["-musicals"]),
        ("I don't want to watch horror", ["-horror"]),
        ("I'm not in the mood for horror", ["-horror"]),
        ("surprise me", []),
        ("I don't mind horror", ["=horror"]),
        ("a comedy or a western", ["+a comedy", "+a western"]),
        ("like No Country for Old Men", ["+like No Country for Old Men"]),
        ("comedies that are good", ["+comedies that are good"]),
        ("no horror, war and crime", ["-horror", "-war", "-crime"]),
        ("no horror, funny and short", ["-horror", "+funny and short"]),
        ("I hate horror and love comedy", ["-horror", "+comedy"]),
        ("I love horror but not tonight", ["-I love horror"]),
        ("why not a comedy?", ["+a comedy"]),
        ("a non-stick pan", ["+a non-stick pan"]),
        ("Komödie ohne Krieg", ["+Komödie", "-Krieg"]),
        ("recommend something good please", []),
    ],
)
def test_a_request_is_read(instruction, expected):
    assert signed(requested_wishes(instruction)) == expected
