"""A small invented archive, for the tests of `answer`."""

PORTO, LISBON = "Porto, Portugal", "Lisbon, Portugal"
TERMS = "Guests agree to the house rules and to the terms of the hotel, as printed here. " * 620


def record(id, kind, at, text, **fields):
    return {"id": id, "kind": kind, "at": at, "text": text, **fields}


RECORDS = [
    record("mum", "message", "2023-01-05", "My mother, Helena, turns seventy this year."),
    record("other-mum", "email", "2024-01-05", "My mum Carla says hello.", speaker="Rui"),
    record("gift", "message", "2024-02-01", "Helena wants a telescope for her birthday."),
    record("other-gift", "message", "2024-02-02", "Carla wants a scarf for her birthday."),
    record("old-vet", "message", "2022-03-01", "Biscuit's vet is Dr Lindqvist."),
    record("vet", "message", "2024-03-01", "Biscuit's vet is Dr Okafor."),
    record("old-phone", "document", "2022-03-02", "Dr Lindqvist, phone 555 0111."),
    record("phone", "document", "2024-03-02", "Dr Okafor, phone 555 0199."),
    record("allergy", "message", "2024-03-07", "Ines is allergic to penicillin."),
    record("car", "message", "2024-03-08", "Wen drives a Fiat."),
    record("sister", "message", "2024-03-09", "Wen's sister is Lian."),
    record("aquarium", "message", "2024-03-10", "Lian works at an aquarium."),
    record("dentist", "message", "2024-03-11", "I had a filling at the dentist."),
    record("trip", "message", "2023-09-20", "Our trip to Madeira with Rui was wonderful."),
    record("other-trip", "message", "2024-01-20", "The trip to Oslo for work was cold."),
    record("fish", "photo", "2023-09-12", "Grilled fish for dinner", place="Funchal, Madeira"),
    record("soup", "photo", "2024-01-15", "Soup for dinner", place="Oslo, Norway"),
    record(
        "booking",
        "email",
        "2024-04-02",
        "Your hotel in Porto is booked: Casa Ribeira, 3 nights. It will cost €360.",
        title="Booking confirmed",
    ),
    record(
        "invoice",
        "email",
        "2024-05-14",
        f"Thanks for staying at Casa Ribeira.\n{TERMS}\nCity tax: €12.00\nTotal: €412.50\n{TERMS}",
        title="Invoice",
    ),
    record("offer", "email", "2024-06-01", "Hotel deals in Porto from €49!", title="Summer offers"),
    record(
        "elsewhere", "email", "2024-07-01", "Hotel Sol in Seville. Total: €95.", title="Invoice"
    ),
    record("bridge", "photo", "2024-05-12T10:00", "An iron bridge at sunset", place=PORTO),
    record("dog-1", "photo", "2024-05-12T11:00", "A dog on the beach", place=PORTO),
    record("dog-2", "photo", "2024-05-12T11:00", "A dog on the beach", place=PORTO),
    record("dog-3", "photo", "2023-08-01", "A dog asleep on a sofa", place=LISBON),
    record("portrait", "photo", "2023-08-02", "A woman in a garden", people=["Helena"]),
    record("whale", "photo", "2023-09-13", "A whale surfacing", lat=31.0, lon=-25.0),
    record("dog-mail", "email", "2024-05-13", "Lovely photos of the dog on the beach in Porto."),
    record("pickup-1", "email", "2024-08-01T09:05", "The kayak pickup is at the north pier."),
    record("pickup-2", "email", "2024-08-01T16:40", "The kayak pickup has moved to the marina."),
    record("undated", "document", None, "The boiler was serviced yesterday by Norgas."),
]
