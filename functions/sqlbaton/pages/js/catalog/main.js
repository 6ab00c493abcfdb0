// Starts the catalog.

import { addressOf, findAddressed, here } from "../common/address.js";
import { byId, modelOf } from "../common/dom.js";
import { Finder } from "../common/finder.js";
import { patch } from "../common/patch.js";
import { reveal, startViews } from "../common/views.js";
import { listingOf } from "./listing.js";
import { addressOfColumn, linkedCatalog } from "./model.js";
import { overviewOf } from "./overview.js";
import { tableView } from "./table.js";
import { traceOf } from "./trace.js";

/** @import { Trace } from "./trace.js" */

const catalog = linkedCatalog(modelOf());
/** @type {Trace | undefined} */
let trace;
const finder = new Finder((scope, query) => listingOf(catalog, trace, scope, query));

function showCatalog() {
  const [name, columnName] = [here().get("action") ?? "", here().get("column") ?? ""];
  const table = findAddressed(catalog.named);
  const column = table?.columns.find((it) => it.name.toLowerCase() === columnName.toLowerCase());
  let missing = "";
  if (name && !table) missing = `The catalog has nothing named "${name}".`;
  else if (table && columnName && !column) missing = `It has no known column "${columnName}".`;
  const view = reveal(table ? "action" : "overview", missing);
  trace = column && traceOf(catalog, column);
  if (table) patch(view, tableView(catalog, table, trace, view.clientWidth));
  else patch(byId("contents"), overviewOf(catalog, view.clientWidth));
  finder.current = [column ? addressOfColumn(column) : "", addressOf({ action: table?.name })];
  finder.draw();
  return view;
}

startViews(finder, showCatalog);
