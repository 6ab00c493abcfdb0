// Draws an action as a list entry or a box, and draws the graphs of a run.

import { addressOf } from "../common/address.js";
import { element } from "../common/dom.js";
import { dependencyDrawing } from "../common/graph.js";
import { neighbourhood } from "../common/neighbours.js";
import { entry, remark } from "../common/parts.js";
import { counted } from "../common/words.js";

/** @import { Action, Run } from "./model.js" */

const WHOLE_GRAPH_LIMIT = 40;

/** @param {Action} action */
export function actionBox({ report, look, label, doubt, waiting, succeeded_in: earlier }) {
  const isWarned = doubt && ["succeeded", "planned"].includes(look);
  const shown = isWarned ? "stale" : look;
  let status = isWarned ? doubt : look;
  if (waiting) status = "awaited";
  else if (earlier) status = "succeeded earlier";
  else if (look === "unselected") status = "not selected";
  const type = report.type === "declaration" ? "source" : report.type;
  return {
    href: addressOf({ action: report.name }),
    look: `marked ${shown}`,
    title: `${report.name}: ${status}`,
    label,
    note: status === "source" ? type : `${type} · ${status}`,
  };
}

/**
 * @param {Run} run
 * @param {Action} action
 */
export function actionEntry(run, action) {
  return entry({ ...actionBox(action), title: action.report.name }, timeTaken(run, action));
}

/**
 * @param {Run} run
 * @param {Action} action
 */
export function timeTaken(run, { look, report, took }) {
  const since = run.live && look === "running" && report.started_at;
  return since ? element("span", { "data-since": since }, took) : took;
}

/**
 * Draws a small run whole, and otherwise the neighbourhood of its most notable action.
 * @param {Run} run
 * @param {number} width
 */
export function runGraph(run, width) {
  if (!run.listed.length) return [];
  const heading = element("h2", {}, "Graph");
  if (run.listed.length <= WHOLE_GRAPH_LIMIT && run.actions.length <= 2 * WHOLE_GRAPH_LIMIT) {
    return [heading, dependencyDrawing(run.actions, actionBox, undefined, width)];
  }
  const centre = mostNotable(run);
  const caption = `Around ${centre.label}, one of ${counted(run.listed.length, "action")}.`;
  const advice = remark(`${caption} Open an action to see its neighbours.`);
  return [heading, advice, graphAround(centre, width)];
}

/**
 * @param {Action} centre
 * @param {number} width
 */
export function graphAround(centre, width) {
  /** @param {Action} action */
  const interest = (action) => 2 * Number(action.look === "failed") + Number(action.critical);
  return dependencyDrawing(neighbourhood(centre, interest), actionBox, centre, width);
}

/**
 * The first action that did not succeed, or else the slowest on the critical path.
 * @param {Run} run
 */
function mostNotable({ listed, critical }) {
  const [slowest] = critical.toSorted((a, b) => (b.seconds ?? 0) - (a.seconds ?? 0));
  return listed[0].look === "succeeded" ? (slowest ?? listed[0]) : listed[0];
}
