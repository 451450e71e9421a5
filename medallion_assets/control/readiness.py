"""The one decision of what runs now. Schedules, sensors, `run --due` and `why` all ask it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Literal

from medallion_assets.catalog import BronzeTable, Catalog, ModelTable, SilverTable, StepTable, Table
from medallion_assets.catalog.values import describe_duration
from medallion_assets.control import ticks
from medallion_assets.control.facts import Facts, is_feed, oldest_delivery
from medallion_assets.control.fingerprint import fingerprint
from medallion_assets.control.ledger import Entries, serves
from medallion_assets.control.retries import retry_at, retry_number
from medallion_assets.control.ticks import NEVER
from medallion_assets.control.wording import clock, counted, failure, sentence, span

# Data that had landed by a trigger may take this long to reach silver and still count for it.
_TRIGGER_GRACE = timedelta(minutes=10)


@dataclass(frozen=True)
class Decision:
    action: Literal["run", "wait", "skip"]
    reasons: list[str]
    processing_date: date | None = None
    needs: list[str] = field(default_factory=list)
    """Inputs that are built first, in the same run."""
    causes: list[str] = field(default_factory=list)
    """Of a wait: what has to be put right, traced to its root."""


@dataclass(frozen=True)
class _Demand:
    """Why a table should be built, and the time by which whatever landed must be in it."""

    reason: str
    tick: datetime


@dataclass
class _Inputs:
    holds: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)


def _skip(*reasons: str) -> Decision:
    return Decision("skip", list(reasons))


def _wait(why_wanted: str | None, causes: list[str]) -> Decision:
    causes = list(dict.fromkeys(causes))
    return Decision("wait", [*causes, *([why_wanted] if why_wanted else [])], causes=causes)


class Readiness:
    """A pure function of its arguments. It looks only at the tables that a question leads to."""

    def __init__(
        self,
        catalog: Catalog,
        facts: Facts,
        entries: Entries,
        now: datetime,
        running: Collection[str] = (),
        forced: Collection[str] = (),
    ) -> None:
        self.catalog, self.facts, self.entries, self.now = catalog, facts, entries, now
        self.running, self.forced = running, forced
        self._decisions: dict[str, Decision] = {}
        self._on_demand: dict[tuple[str, datetime, date], Decision] = {}
        self._lags: dict[tuple[str, datetime], list[str]] = {}

    def decide(self, name: str) -> Decision:
        if name not in self._decisions:
            self._decisions[name] = self._decide(self.catalog.tables[name])
        return self._decisions[name]

    def explain(self, name: str) -> Decision:
        """As `decide`, but a feed's silver table also answers for its bronze, since people name the feed."""
        decision, table = self.decide(name), self.catalog.tables[name]
        if isinstance(table, SilverTable) and table.enabled and decision.action != "wait":
            bronze = self.decide(table.bronze)
            action = "wait" if (decision.action, bronze.action) == ("skip", "wait") else decision.action
            return replace(decision, action=action, reasons=[*bronze.reasons, *decision.reasons])
        return decision

    def decide_full_refresh(self, name: str) -> Decision:
        """It needs no tick, but the same inputs as any other build."""
        table = self.catalog.tables[name]
        own = self.decide(name)
        if own.action == "wait" or name in self.running:
            return own
        demand = _Demand("Its nightly full refresh is due.", ticks.latest_own_tick(self.catalog, table, self.now))
        return self._with_inputs(table, demand, self.catalog.local_date(self.now))

    def is_on_demand(self, table: Table) -> bool:
        """A silver model or a step that has no ticks runs with the tables that need it."""
        if is_feed(table) or ticks.cadences(table):
            return False
        return any(self.catalog.tables[name].enabled for name in self.catalog.dependants[table.name])

    def _decide(self, table: Table) -> Decision:
        if not table.enabled:
            return _skip(f"{table.name} is switched off.")
        if table.name in self.running:
            return _skip(f"{table.name} is already queued or running.")
        if self.is_on_demand(table):
            return _skip(f"{table.name} has no schedule: it is built with the tables that need it.")
        if problem := self.facts[table.name].unreadable:
            return _wait(None, [sentence(problem)])
        processing_date = self._processing_date(table)
        demand = self._demand(table, processing_date)
        if isinstance(demand, Decision):
            return demand
        return self._with_inputs(table, demand, processing_date)

    def _with_inputs(self, table: Table, demand: _Demand, processing_date: date) -> Decision:
        inputs = self._inputs(table, demand.tick, processing_date)
        if inputs.holds:
            return _wait(demand.reason, inputs.holds)
        reasons = [demand.reason, *self._optional_notes(table)]
        if inputs.needs:
            reasons.append(f"The same run first builds {', '.join(inputs.needs)}.")
        return Decision("run", reasons, processing_date, inputs.needs)

    def _processing_date(self, table: Table) -> date:
        """The day of the tick that is being served, however late. A retry keeps the day of its first try."""
        today = self.catalog.local_date(self.now)
        if table.name in self.forced or not ticks.cadences(table):
            return today
        day = self.catalog.local_date(ticks.latest_own_tick(self.catalog, table, self.now))
        attempt = self.facts[table.name].attempt
        return max(day, min(attempt.processing_date, today)) if attempt else day

    # Whether the table itself calls for a build.

    def _demand(self, table: Table, processing_date: date) -> _Demand | Decision:
        if table.name in self.forced:
            return _Demand("It is forced.", self.now)
        if isinstance(table, SilverTable) and self.decide(table.bronze).action == "run":
            return _Demand(f"{table.bronze} is about to load.", self.now)
        tick = ticks.latest_own_tick(self.catalog, table, self.now)
        scheduled = self._bronze_demand(table) if isinstance(table, BronzeTable) else self._tick_demand(table)
        if isinstance(table, BronzeTable | StepTable) and isinstance(scheduled, _Demand):
            # No fingerprint covers new files or a database, so each delivery or tick gets its own try.
            return scheduled
        if found := self._repair(table, tick, processing_date) or scheduled:
            return found
        if not ticks.cadences(table):
            return self._follow(table, processing_date)
        if isinstance(table, ModelTable):
            return self._rebuild(table, tick, processing_date)
        return _skip(self._served(table))

    def _served(self, table: Table) -> str:
        following = ticks.next_own_tick(self.catalog, table, self.now)
        return f"No tick of {table.name} is unserved. The next is at {clock(self.catalog, following)}."

    def _unserved_since(self, table: Table) -> datetime | None:
        if not ticks.cadences(table):
            return None
        facts = self.facts[table.name]
        attempt = facts.attempt
        tick = ticks.latest_own_tick(self.catalog, table, self.now)
        if not ticks.has_deadlines(table):
            return None if attempt and attempt.status != "skipped" and attempt.started_at >= tick else tick
        entries = self.entries.get(table.name, ())
        if oldest_open := next((entry.scheduled_at for entry in entries if entry.is_open), None):
            return oldest_open if oldest_open <= self.now else None
        if facts.state is None:
            return tick
        if entries:
            return None
        # The last tick came before the table was declared. It has no deadline, but it is served like any other.
        confirmed_at = (
            attempt.last_success_at if attempt and (serves(table, attempt) or not attempt.succeeded) else None
        )
        return tick if max(confirmed_at or NEVER, facts.state.published_at) < tick else None

    def _tick_demand(self, table: Table) -> _Demand | None:
        since = self._unserved_since(table)
        if since is None:
            return None
        tick = ticks.latest_own_tick(self.catalog, table, self.now)
        if ticks.has_deadlines(table) and self.facts[table.name].state is None:
            return _Demand(f"{table.name} has never been built.", tick)
        if since >= tick:
            return _Demand(f"The tick of {clock(self.catalog, since)} is unserved.", tick)
        return _Demand(f"The ticks since {clock(self.catalog, since)} are unserved, and one build serves them.", tick)

    def _bronze_demand(self, table: BronzeTable) -> _Demand | Decision | None:
        facts = self.facts[table.name]
        if ticks.cadences(table):
            return self._tick_demand(table)
        if settled := [file for file in facts.new_files if file.settled]:
            return _Demand(f"{counted(len(settled), 'new file')} landed.", self.now)
        if facts.waiting and facts.state is None and facts.status == "built":
            return _Demand(f"{table.name} was deleted, so its files are loaded again.", self.now)
        if facts.new_files:
            return _wait(None, [f"A file for {table.short_name} is still being written."])
        return None

    def _repair(self, table: Table, tick: datetime, processing_date: date) -> _Demand | Decision | None:
        """A table that went wrong holds its dependants, so it does not wait for its next tick."""
        attempt = self.facts[table.name].attempt
        if attempt is None or attempt.status not in ("failed", "partial", "blocked", "skipped"):
            return None
        if attempt.status == "skipped":
            return _Demand("Its last try was stopped by an input.", tick)
        if self._has_changed(table, processing_date):
            return _Demand("Its inputs or its declaration changed since it failed.", tick)
        problem = failure(table, attempt)
        if attempt.status == "blocked":
            next_step = "It is not retried on the same data: it waits for new input or a person."
        elif (due_at := retry_at(self.catalog, table, attempt)) is None:
            next_step = "Its retries are used up: it waits for new input or a person."
        else:
            retry = f"Retry {retry_number(table, attempt)} of {table.spec.retries} is due"
            if due_at <= self.now:
                return _Demand(f"{retry}. {problem}", tick)
            next_step = f"{retry} at {clock(self.catalog, due_at)}."
        # The repair may lie in an input that only this table asks for, such as a corrected silver model.
        inputs = self._inputs(table, tick, processing_date)
        if any(
            isinstance(n := self.catalog.tables[name], ModelTable) and self.is_on_demand(n) for name in inputs.needs
        ):
            return _Demand("An input has changed since it failed.", tick)
        return _wait(next_step, [problem])

    def _has_changed(self, table: Table, processing_date: date) -> bool:
        facts = self.facts[table.name]
        built_from = facts.attempt or facts.state
        return built_from is None or built_from.fingerprint != self.fingerprint(table, processing_date)

    def fingerprint(self, table: Table, processing_date: date) -> str:
        data_ids = {name: self.facts[name].data_id for name in table.inputs}
        return fingerprint(self.catalog, table, data_ids, processing_date)

    def _follow(self, table: Table, processing_date: date) -> _Demand | Decision:
        """A table without ticks follows its inputs."""
        facts = self.facts[table.name]
        if isinstance(table, BronzeTable):
            if facts.state and self._has_changed(table, processing_date) and not table.inputs:
                return _Demand("Its declaration changed.", self.now)
            return _skip(f"No new file has landed for {table.short_name}.")
        if isinstance(table, SilverTable):
            if self.facts[table.bronze].state is None:
                return _skip(f"{table.short_name} has never delivered.")
            if self._is_behind_bronze(table):
                return _Demand(f"It has not taken in all of {table.bronze}.", self.now)
        elif isinstance(table, StepTable) and not table.inputs:
            return _skip(f"{table.name} has no `refresh` and no `after`, so only a person runs it.")
        if self._has_changed(table, processing_date) or (facts.data_id is None and facts.status == "built"):
            return _Demand("Its inputs or its declaration changed.", self.now)
        return _skip(f"{table.name} is up to date.")

    def _is_behind_bronze(self, table: SilverTable) -> bool:
        silver, bronze = self.facts[table.name], self.facts[table.bronze]
        if bronze.state is None or (silver.state and silver.state.last_batch == bronze.state.last_batch):
            return False
        # A silver that was restored by hand stays as it is until bronze loads again.
        loaded_at = max(bronze.attempt.finished_at if bronze.attempt else NEVER, bronze.state.published_at)
        return silver.attempt is None or silver.attempt.started_at < loaded_at

    def _rebuild(self, table: ModelTable, tick: datetime, processing_date: date) -> _Demand | Decision:
        """Reasons to build a table whose ticks are all served."""
        facts = self.facts[table.name]
        if self._declaration_changed(table):
            return _Demand("Its declaration changed.", tick)
        trigger = ticks.latest_trigger(self.catalog, self.now)
        succeeded_at = (facts.attempt.last_success_at if facts.attempt else None) or NEVER
        was_due_today = self.catalog.local_date(tick) == self.catalog.local_date(self.now)
        if not was_due_today or trigger <= max(tick, facts.attempt.started_at if facts.attempt else NEVER):
            return _skip(self._served(table))
        at_trigger = f"the trigger of {clock(self.catalog, trigger)}"
        if not self._changed_by(table, trigger, processing_date):
            return _skip(self._served(table), f"Its inputs had not changed by {at_trigger}.")
        if trigger - succeeded_at < table.spec.cooldown:
            cooldown = describe_duration(table.spec.cooldown)
            return _skip(self._served(table), f"Its inputs changed, but {at_trigger} fell in its {cooldown} cooldown.")
        return _Demand(f"Its inputs had changed by {at_trigger}.", trigger)

    def _declaration_changed(self, table: Table) -> bool:
        facts = self.facts[table.name]
        if facts.state is None or facts.attempt is None or facts.attempt.fingerprint == facts.state.fingerprint:
            return self._differs_from_build(table)
        # The last attempt left the state as it was, so only its own fingerprint shows what it ran under.
        return self._differs_from_build(table) and self._has_changed(table, facts.attempt.processing_date)

    def _differs_from_build(self, table: Table) -> bool:
        facts = self.facts[table.name]
        return bool(facts.state and facts.state.definition and facts.state.definition != table.definition)

    def _changed_by(self, table: Table, trigger: datetime, processing_date: date) -> bool:
        if any(not name.startswith("step.") for name in self._inputs(table, trigger, processing_date).needs):
            return True
        if not self._has_changed(table, processing_date):
            return False
        if self.now - trigger <= _TRIGGER_GRACE:
            return True
        state = self.facts[table.name].state
        read = {name: stamp.data_id for name, stamp in state.inputs.items()} if state else {}
        return any(
            (input_state := self.facts[name].state)
            and self.facts[name].data_id != read.get(name)
            and (input_state.delivered_at or input_state.published_at) <= trigger
            for name in table.inputs
        )

    # Whether its inputs allow one.

    def _inputs(self, table: Table, tick: datetime, processing_date: date) -> _Inputs:
        found = _Inputs()
        for name, options in table.inputs.items():
            needed = self.catalog.tables[name]
            one = self._input(table, needed, ticks.cutoff(self.catalog, table, tick, needed), processing_date)
            if options.optional:
                # It never holds the table, but if it is ready to load, it goes first.
                own = self.decide(name)
                found.needs += [*own.needs, name] if own.action == "run" else [] if one.holds else one.needs
                continue
            found.holds += one.holds or self._staleness(table, name)
            found.needs += one.needs
        found.needs = list(dict.fromkeys(found.needs))
        return found

    def _input(self, table: Table, needed: Table, cutoff: datetime, processing_date: date) -> _Inputs:
        name = needed.name
        if not needed.enabled:
            return _Inputs([f"{name} is switched off."])
        facts = self.facts[name]
        if facts.unreadable:
            return _Inputs([sentence(facts.unreadable)])
        is_own_bronze = isinstance(table, SilverTable) and name == table.bronze
        if name in self.running and (is_own_bronze or not is_feed(needed)):
            return _Inputs([f"{name} is being built."])
        own = self._needed_now(needed, cutoff, processing_date) if self.is_on_demand(needed) else self.decide(name)
        # What a feed delivers decides whether it is fresh, so a model waits for the load and does not join it.
        if own.action == "run" and (is_feed(table) or not is_feed(needed)):
            return _Inputs(needs=[*own.needs, name])
        if self.is_on_demand(needed):
            return _Inputs(own.causes)
        if facts.attempt and facts.attempt.holds_dependants:
            traced = own.causes if facts.status == "skipped" else []
            return _Inputs(traced or [failure(needed, facts.attempt)])
        lag = [] if is_feed(table) and is_feed(needed) else self._lag(needed, cutoff)
        if facts.data_id is None and not lag:
            return _Inputs(own.causes or [self._never_published(needed)])
        return _Inputs(lag)

    def _never_published(self, table: Table) -> str:
        if not is_feed(table):
            return f"{table.name} has never been built."
        bronze = self.facts[f"bronze.{table.short_name}"]
        if bronze.attempt and bronze.status == "partial":
            return failure(self.catalog.tables[bronze.attempt.table], bronze.attempt)
        if bronze.state or bronze.new_files:
            return f"{table.name} has not been loaded yet."
        return f"{table.short_name} has never delivered, so {table.name} does not exist."

    def _needed_now(self, table: Table, cutoff: datetime, processing_date: date) -> Decision:
        """The decision for an on-demand table that another table asks for."""
        key = (table.name, cutoff, processing_date)
        if key not in self._on_demand:
            repair = self._repair(table, cutoff, processing_date)
            decision = repair if isinstance(repair, Decision) else None
            decision = decision or self._with_inputs(table, _Demand("It is needed.", cutoff), processing_date)
            facts = self.facts[table.name]
            # A step acts on what cannot be seen from here, so it runs once for each tick that needs it.
            has_run = facts.state or (facts.attempt and facts.data_id and facts.attempt.started_at >= cutoff)
            is_current = has_run and not repair and not self._has_changed(table, processing_date)
            if decision.action == "run" and is_current and not decision.needs:
                decision = _skip(f"{table.name} is up to date.")
            self._on_demand[key] = decision
        return self._on_demand[key]

    def _lag(self, table: Table, cutoff: datetime) -> list[str]:
        """Why a table has not taken in what had landed by `cutoff`."""
        key = (table.name, cutoff)
        if key not in self._lags:
            self._lags[key] = self._find_lag(table, cutoff)
        return self._lags[key]

    def _find_lag(self, table: Table, cutoff: datetime) -> list[str]:
        name, facts = table.name, self.facts[table.name]
        if facts.unreadable:
            return [sentence(facts.unreadable)]
        by = clock(self.catalog, cutoff)
        if name in self.forced and is_feed(table):
            return self.decide(name).causes or [f"{name} is loaded first."]
        if (since := self._unserved_since(table)) and since <= cutoff:
            return self.decide(name).causes or [f"{name} has not served its tick of {clock(self.catalog, since)}."]
        if isinstance(table, BronzeTable):
            if landed := [file for file in facts.new_files if file.modified_at <= cutoff]:
                behind = f"{name} has not loaded {counted(len(landed), 'file')} that had landed by {by}."
                return self.decide(name).causes or [behind + self._until(table)]
            return [failure(table, facts.attempt)] if facts.attempt and facts.attempt.holds_dependants else []
        if isinstance(table, SilverTable):
            has_later_data = facts.state and (facts.state.delivered_at or NEVER) > cutoff
            if self._is_behind_bronze(table) and not has_later_data:
                return self.decide(name).causes or [f"{name} has not taken in what had landed by {by}."]
            return self._lag(self.catalog.tables[table.bronze], cutoff)
        attempt = facts.attempt
        if not isinstance(table, ModelTable) or attempt is None or attempt.started_at >= cutoff:
            return []
        required = [self.catalog.tables[n] for n, options in table.inputs.items() if not options.optional]
        if self._has_changed(table, attempt.processing_date):
            behind = f"{name} has not taken in what had landed by {by}."
            return self.decide(name).causes or [behind + self._until(table)]
        return [reason for needed in required for reason in self._lag(needed, cutoff)]

    def _until(self, table: Table) -> str:
        if not ticks.cadences(table):
            return ""
        return f" Its next tick is at {clock(self.catalog, ticks.next_own_tick(self.catalog, table, self.now))}."

    def _staleness(self, table: Table, name: str) -> list[str]:
        max_age = table.inputs[name].max_age
        delivery = oldest_delivery(self.catalog, name, lambda feed: self.facts[feed].state) if max_age else None
        if max_age is None or delivery is None or self.now - delivery[0] <= max_age:
            return []
        delivered_at, feed = delivery[0], self.catalog.tables[delivery[1]]
        bronze = self.catalog.tables[f"bronze.{feed.short_name}"]
        facts = self.facts[bronze.name]
        if facts.new_files:
            return [f"{name} is stale until {bronze.name} loads {counted(len(facts.new_files), 'waiting file')}."]
        silent = (
            f"{feed.short_name} has delivered nothing since {clock(self.catalog, delivered_at)}, so {name} is stale: "
            f"{table.name} allows a max_age of {span(max_age)}."
        )
        return [silent, *([failure(bronze, facts.attempt)] if facts.attempt and facts.status == "partial" else [])]

    def _optional_notes(self, table: Table) -> list[str]:
        notes = []
        for name in (name for name, options in table.inputs.items() if options.optional):
            facts = self.facts[name]
            if self.decide(name).action == "run":
                continue
            if facts.data_id is None:
                notes.append(f"Optional input {name} is absent and reads as empty.")
            elif self._staleness(table, name) or (facts.attempt and facts.attempt.holds_dependants):
                notes.append(f"Optional input {name} is stale and reads as its last version.")
        return notes
