// Starts `sqlbaton lsp`, which does all the work.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const PROJECT_FILES = "**/*.{sqlx,js,json,yaml,yml,sql,py,csv,jsonl,parquet}";

/** @type {LanguageClient | undefined} */
let client;

/** @param {vscode.ExtensionContext} context */
function activate(context) {
  const fileEvents = vscode.workspace.createFileSystemWatcher(PROJECT_FILES);
  let starting = start(fileEvents);
  const restart = () => (starting = starting.then(deactivate).then(() => start(fileEvents)));
  context.subscriptions.push(
    fileEvents,
    vscode.commands.registerCommand("sqlbaton.restart", restart),
    vscode.commands.registerCommand("sqlbaton.showCompiledSql", showCompiledSql),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("sqlbaton")) restart();
    }),
  );
  return starting;
}

/** @param {vscode.FileSystemWatcher} fileEvents */
async function start(fileEvents) {
  if (!vscode.workspace.isTrusted) return;
  const settings = vscode.workspace.getConfiguration("sqlbaton");
  const command = settings.get("path", "sqlbaton");
  client = new LanguageClient(
    "sqlbaton",
    "SQLBaton",
    { command, args: ["lsp", ...settings.get("arguments", [])] },
    {
      documentSelector: [{ scheme: "file", pattern: "**/*.{sqlx,js,yaml,yml,sql}" }],
      synchronize: { fileEvents },
    },
  );
  formatOnlySqlx(client);
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `"${command} lsp" did not start. Install SQLBaton, or set sqlbaton.path to where it is.`,
    );
  }
}

/**
 * Keep VS Code from offering the server as a formatter of JavaScript and YAML.
 * @param {LanguageClient} client
 */
function formatOnlySqlx(client) {
  const feature = client.getFeature("textDocument/formatting");
  const initialize = feature.initialize.bind(feature);
  feature.initialize = (capabilities) =>
    initialize(capabilities, [{ scheme: "file", language: "sqlx" }]);
}

async function showCompiledSql() {
  const uri = vscode.window.activeTextEditor?.document.uri.toString();
  const request = { command: "sqlbaton.compiledSql", arguments: [uri] };
  const canAsk = uri && client?.isRunning();
  const content = canAsk && (await client?.sendRequest("workspace/executeCommand", request));
  if (typeof content !== "string") {
    vscode.window.showInformationMessage("This file has no compiled SQL.");
    return;
  }
  const document = await vscode.workspace.openTextDocument({ language: "sql", content });
  await vscode.window.showTextDocument(document, vscode.ViewColumn.Beside);
}

async function deactivate() {
  if (client?.isRunning()) await client.dispose();
  client = undefined;
}

module.exports = { activate, deactivate };
