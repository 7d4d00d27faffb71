import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// The main menu's items for sending and receiving by a code. Each shows a dialog until the other side has
/// come, and the main window then shows the transfer.
@MainActor struct CodeDialogs {
  let commands: Commands
  /// Returns the window over which a dialog should appear.
  let window: @MainActor () -> Widget

  /// The names of the actions in `window.ui`, and what each does.
  var actions: [(name: String, perform: @MainActor () -> Void)] {
    [
      ("code-files", { send { try await choose(folders: false) } }),
      ("code-folder", { send { try await choose(folders: true) } }),
      ("code-clipboard", { send { try await Clipboard.source.read() } }),
      ("code-receive", { commands.perform("Could Not Receive") { try await receive() } }),
    ]
  }

  private func choose(folders: Bool) async throws -> Content? {
    let paths: [LocalPath] = try await choosePaths(
      over: window(), "Send by Code", action: "_Send", folders: folders)
    return paths.isEmpty ? nil : .paths(paths)
  }

  private func send(_ pick: @escaping @MainActor () async throws -> Content?) {
    commands.perform("Could Not Send") {
      guard let content = try await pick() else { return }
      let settings: Settings = try Configuration(flags: commands.supervisor.flags).settings
      let command: CodeCommand =
        switch try await content.handover(keepingIn: settings.sent, mustWait: false) {
        case .paths(let paths): try CodeCommand(["send", "--code", "--"] + paths, home: settings.home)
        case .text(let text):
          try CodeCommand(
            ["send", "--code", "--text-from", "-"], input: Array(text.utf8), home: settings.home)
        }
      try await wait(
        for: command, "Send by Code",
        "Whoever enters this code gets \(content.summary), on any network. It works once, in Ferry or in any "
          + "magic-wormhole app.")
    }
  }

  private func receive() async throws {
    let entry = Widget(retaining: gtk_entry_new())
    entry.set("placeholder-text", "7-guitarist-revenge")
    entry.set("activates-default", true)
    entry.setAccessibleLabel("Code")
    let dialog = Dialog(
      over: window(), "Receive by Code", "Enter the code that the sender has given you.", action: "_Receive",
      content: entry)
    dialog.widget.set("default-response", "action")
    dialog.widget.set("focus-widget", entry)
    guard try await dialog.ask() else { return }
    let command = try CodeCommand(
      ["receive", "--", LocalPath(entry.text("text"))], home: try await commands.supervisor.home.settings.home
    )
    try await wait(for: command, "Receive by Code", "Looking for the sender.")
  }

  private func follow(_ command: CodeCommand) async throws { try await command.finish(show: commands.toast) }

  /// Shows a spinner or the code until the other side has come, and returns when the command has ended.
  private func wait(for command: CodeCommand, _ heading: String, _ body: String) async throws {
    let layout = Layout(PackageResources.code_ui)
    let label: Widget = layout["code"]
    // The layout's style suits six digits, and is too large for words.
    label.style("code", if: false)
    label.style("title-3", if: true)
    let copy = Widget(retaining: gtk_button_new_from_icon_name("edit-copy-symbolic"))
    copy.setAccessibleLabel("Copy Code")
    copy.style("flat", if: true)
    copy.show(if: false)
    gtk_box_append(layout["box"].pointer(), copy.pointer())
    let dialog = Dialog(over: window(), heading, body, closeLabel: "_Cancel", content: layout["box"])
    try await alongside { @MainActor [commands] in
      let isCancelled: Bool = try await race(
        {
          try await dialog.ask()
          return true
        },
        { @MainActor in
          let code: String = try await command.code.first { @Sendable in $0 }
          label.show(text: code)
          copy.on("clicked") { commands.copy(code) }
          copy.show(if: true)
          try await untilCancelled()
        },
        {
          try await command.hasMet.wait { $0 }
          return false
        })
      if isCancelled { command.stop() }
    } do: { @Sendable in
      try await follow(command)
    }
  }
}
