"""Turns the settings into the core's policy."""

from vnxd.core.model import policy as core
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.notation import LANE_LETTERS
from vnxd.settings.tables import AgentSettings, CheckSettings, Tables, TerminalSettings


def policy(
    tables: Tables,
    terminals: dict[str, TerminalSettings],
    unlisted: TerminalSettings,
    agents: dict[str, AgentSettings],
    handover_dir: str,
    worktrees: bool,
) -> core.Policy:
    limits, validation, scheduler, nudge = tables.limits, tables.validation, tables.scheduler, tables.nudge
    return core.Policy(
        terminals={name: _terminal(name, each, worktrees) for name, each in terminals.items()},
        unlisted={key: _terminal(key, unlisted, worktrees) for key in (ORCHESTRATOR, *LANE_LETTERS.values())},
        providers={name: core.Provider(each.model, each.context_window) for name, each in agents.items()},
        cooldown_seconds=tables.rotation.cooldown,
        strict_cooldown=tables.rotation.strict_cooldown,
        control_pct=tables.rotation.control_pct,
        validation=core.ValidationPolicy(
            enabled=validation.enabled,
            pass_score=validation.pass_score,
            attempts=validation.attempts,
            timeout_seconds=validation.timeout,
            prompt=validation.prompt,
            expect=validation.expect,
            check=validation.check and validation.check.lower(),
        ),
        checks={name: _check(name, each) for name, each in tables.checks.items()},
        signals=core.SignalPolicy(**dict(tables.signals)),
        nudge=core.NudgePolicy(
            gentle_turns=nudge.gentle_turns,
            gentle_bytes=int(nudge.gentle_size),
            strong_turns=nudge.strong_turns,
            strong_bytes=int(nudge.strong_size),
        ),
        scheduler=core.SchedulerPolicy(
            # In a trial, what a session is given must not depend on its size or age, and so on its arm.
            placement="least_recent" if tables.rotation.control_pct else scheduler.placement,
            forecast_quantile=scheduler.forecast_quantile,
            warm_up_seconds=0 if tables.rotation.control_pct else scheduler.warm_up,
            starving_seconds=scheduler.starving_after,
            starving_turn=scheduler.starving_turn,
            failover=scheduler.failover,
            failover_seconds=scheduler.failover_after,
        ),
        limits=core.Limits(
            start_seconds=limits.start,
            acknowledge_seconds=limits.acknowledge,
            stall_seconds=limits.stall or None,
            background_seconds=limits.background,
            crashes=limits.crashes,
            crash_backoff_seconds=limits.crash_backoff,
            breaker_seconds=limits.breaker,
            interruptions=limits.interruptions,
            api_errors=limits.api_errors,
            prompt_refusals=limits.prompt_refusals,
            api_backoff_seconds=limits.api_backoff,
            usage_backoff_seconds=limits.usage_backoff,
            retrying_seconds=limits.retrying,
        ),
        land=_land(tables),
        dispatch_budget=_budget(tables.budget.dispatch_tokens, tables.budget.dispatch_usd),
        daily_budget=_budget(tables.budget.daily_tokens, tables.budget.daily_usd),
        quota=core.QuotaPolicy(**dict(tables.quota)),
        night_shift=core.NightShiftPolicy(
            enabled=tables.night_shift.enabled,
            max_turns=tables.night_shift.max_turns,
            gather_seconds=tables.night_shift.gather,
        ),
        park_after_seconds=tables.asks.park_after or None,
        loop_repeats=tables.loops.repeats if tables.loops.enabled else None,
        has_rules=bool(tables.rules.files),
        completes_without_result=tables.dispatch.without_result == "complete",
        handover_dir=handover_dir,
    )


def _land(tables: Tables) -> core.LandPolicy:
    land = tables.land
    return core.LandPolicy(
        auto=land.auto,
        repairs=land.repairs,
        batch=land.batch,
        squash=land.strategy == "squash",
        checks=None if land.checks is None else tuple(name.lower() for name in land.checks),
        default_checks=tuple(name.lower() for name in tables.dispatch.checks),
        publish=land.publish or None,
        repair_fixes=tables.dispatch.fixes,
        repair_timeout_seconds=tables.dispatch.timeout or None,
    )


def _check(name: str, check: CheckSettings) -> core.Check:
    return core.Check(
        name=name,
        command=check.command,
        kind=check.kind,
        prints_number=check.score == "output" or check.kind == "metric",
        pass_score=check.pass_score,
        timeout_seconds=check.timeout,
        forces_rotation=check.force_rotation,
        protect=tuple(check.protect),
        prompt=check.prompt,
        provider=check.provider,
        model=check.model,
    )


def _terminal(name: str, settings: TerminalSettings, worktrees: bool) -> core.TerminalPolicy:
    """Build one terminal's policy.

    A threshold left at its default gives way to one that was set, so that any one can be set alone.
    """
    rotation, given = settings.rotation, settings.rotation.model_fields_set
    rotate_pct = rotation.rotate_pct
    if "rotate_pct" not in given and "warn_pct" in given:
        rotate_pct = max(rotate_pct, rotation.warn_pct)
    return core.TerminalPolicy(
        lane=next(lane for lane, letter in LANE_LETTERS.items() if name.startswith(letter)),
        worktree=worktrees and name != ORCHESTRATOR,
        provider=settings.agent.provider,
        model=settings.agent.model or None,
        context_window=settings.agent.context_window,
        rotation=core.RotationPolicy(
            mode=rotation.mode,
            method=rotation.method,
            floor_pct=rotation.floor_pct,
            warn_pct=rotation.warn_pct,
            rotate_pct=rotate_pct,
            hard_pct=rotation.hard_pct if "hard_pct" in given else max(rotation.hard_pct, rotate_pct),
            warn_tokens=rotation.warn_tokens,
            rotate_tokens=rotation.rotate_tokens,
            by_type={kind.lower(): pct for kind, pct in rotation.by_type.items()},
            max_age_seconds=rotation.max_age or None,
            unattended_seconds=rotation.unattended,
        ),
        handover_target_tokens=settings.handover.target_tokens,
        handover_timeout_seconds=settings.handover.timeout,
        takes_any_work=name != ORCHESTRATOR,
        is_personal=name == ORCHESTRATOR,
        leads_fleet=name == ORCHESTRATOR,
    )


def _budget(tokens: int | None, usd: float | None) -> core.Budget | None:
    return core.Budget(tokens, usd) if tokens or usd else None
