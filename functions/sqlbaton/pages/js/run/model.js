// The run as the page holds it, with its scopes and its search.

import { reachable } from "../common/neighbours.js";
import { containsAll } from "../common/words.js";

/**
 * @typedef {{columns: string[], cells: (string | null)[][]}} Rows
 *
 * @typedef {object} ActionReport The engine's report of an action.
 * @property {string} name
 * @property {string} type
 * @property {string[]} sql
 * @property {string[]} output
 * @property {number} step_count
 * @property {string | null} started_at
 * @property {string | null} error
 * @property {number | null} failing_rows
 * @property {Rows | null} first_rows
 *
 * @typedef {object} Card As in cards.py.
 * @property {ActionReport} report
 * @property {boolean} selected
 * @property {string} look
 * @property {string} label
 * @property {number[]} parents
 * @property {string} canonical
 * @property {string} doubt
 * @property {string} waiting
 * @property {string} succeeded_in
 * @property {boolean} blocks
 * @property {number | null} seconds
 * @property {string} took
 * @property {[string, string][]} facts
 * @property {[string, string] | null} command
 * @property {string} source
 * @property {string} file
 * @property {string} description
 * @property {{path: string[], description?: string}[]} columns
 *
 * @typedef {object} Links
 * @property {number} rank Its place in reading order.
 * @property {boolean} critical
 * @property {Action[]} above
 * @property {Action[]} below
 * @property {string} [searchText]
 *
 * @typedef {Card & Links} Action
 * @typedef {{local: boolean, live: boolean}} RunFlags
 * @typedef {RunFlags & {cards: Card[], order: number[], critical: number[]}} Model
 * @typedef {ReturnType<typeof linkedRun>} Run
 */

/** @param {Model} model */
export function linkedRun({ cards, order, critical, ...flags }) {
  /** @type {Action[]} */
  const actions = cards.map((card) => ({
    ...card,
    rank: cards.length,
    critical: false,
    above: [],
    below: [],
  }));
  order.forEach((position, rank) => (actions[position].rank = rank));
  for (const position of critical) actions[position].critical = true;
  for (const action of actions) {
    action.above = action.parents.map((position) => actions[position]);
    for (const parent of action.above) parent.below.push(action);
  }
  return {
    ...flags,
    actions,
    listed: order.map((position) => actions[position]),
    critical: critical.map((position) => actions[position]),
    named: new Map(actions.map((action) => [action.report.name, action])),
  };
}

/** @param {Action[]} actions */
export function inReadingOrder(actions) {
  return actions.toSorted((a, b) => a.rank - b.rank);
}

/** @param {Action} action */
export function skippedBy(action) {
  const below = action.blocks ? reachable(action, (it) => it.below) : [];
  return below.filter(({ look }) => look === "skipped");
}

/** @param {Action} action */
export function failuresAbove(action) {
  return reachable(action, (it) => it.above).filter(({ blocks }) => blocks);
}

/**
 * The actions of a scope, and their title. A scope is "critical", "stale", "status:STATUS",
 * or one of "above", "below", "alike" and "skipped" with ":NAME". Any other holds every action.
 * @param {Run} run
 * @param {string} scope
 * @returns {[Action[], string]}
 */
export function inScope(run, scope) {
  const [kind, subject] = scope.split(/:(.*)/s);
  if (kind === "critical") return [run.critical, "on the critical path"];
  if (kind === "stale") return [run.listed.filter((it) => it.doubt), "not found fresh"];
  if (kind === "status") return [run.listed.filter(({ look }) => look === subject), subject];
  const action = run.named.get(subject);
  if (!action) return [run.listed, ""];
  const { label, report } = action;
  if (kind === "above") return [inReadingOrder(action.above), `needed by ${label}`];
  if (kind === "below") return [inReadingOrder(action.below), `depending on ${label}`];
  if (kind === "skipped") return [inReadingOrder(skippedBy(action)), `skipped by ${label}`];
  const alike = run.listed.filter((it) => it.report.error === report.error);
  return [alike, `with the error of ${label}`];
}

/**
 * The actions that contain every word. Those with the words in their name come first.
 * @param {Action[]} actions
 * @param {string} query
 */
export function matching(actions, query) {
  if (!query) return actions;
  const holds = containsAll(query);
  /** @param {Action} action */
  const distance = ({ label, report }) =>
    label.toLowerCase() === query.toLowerCase() ? 0 : holds(report.name.toLowerCase()) ? 1 : 2;
  return actions
    .filter((action) => holds((action.searchText ??= searchText(action))))
    .sort((a, b) => distance(a) - distance(b));
}

/** @param {Action} action */
function searchText({ report, look, doubt, file, description, columns, facts }) {
  const documented = columns.flatMap((column) => [column.path.join("."), column.description]);
  const texts = [report.name, report.type, look, doubt, report.error, file, description];
  texts.push(...facts.map(([, text]) => text), ...report.sql, ...report.output);
  return [...texts, ...documented].join("\n").toLowerCase();
}
