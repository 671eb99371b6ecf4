"""Diffuse large B-cell lymphoma: 7,399 genes, 240 patients

Gene expression and survival (DLBCL in SurvSet). With thirty genes a patient no unpenalized fit
exists, and the apparent C says little. No gene is screened out beforehand: a screen that saw
every outcome would flatter the validation. Compare the apparent C with the validated one, and
the number of genes selected with the number that are stable.
"""

from pathlib import Path

from SurvSet.data import SurvLoader

import survsel


def main(out=Path("survsel-results/lymphoma"), **settings):
    genes = SurvLoader().load_dataset(ds_name="DLBCL")["df"].drop(columns="pid")
    result = survsel.select(
        genes.rename(columns=lambda name: name.removeprefix("num_")),
        time="time",
        event="event",
        horizon=[5],
        title="Survival in diffuse large B-cell lymphoma",
        labels={"event": "death"},
        units={"time": "years"},
        **settings,
    )
    result.save(out / "report")
    return result


if __name__ == "__main__":
    print(main())
