import FerryHome
import FerryKit

extension Context {
  /// Prints the text for `ferry` without a command. It suggests the next steps, depending on whether a device
  /// is paired and a service is running.
  func printWelcome() async {
    let home: Home? = await invocation.existingHome()
    var lines: [String] = ["Ferry \(ReferenceText.version): \(ReferenceText.tagline).", ""]
    if let home, let peer = home.store.trusted.first {
      let isRunning: Bool = (try? await ControlClient(home).services())?.isEmpty == false
      let others: Int = home.store.trusted.count - 1
      lines.append("Paired with \(peer.name)\(others > 0 ? " and \(counted(others, "other"))" : ""). Next:")
      lines += steps(
        (isRunning ? [] : [.run]) + [.send, .status], outbox: isRunning ? "\(home.settings.outbox)" : nil)
    } else {
      lines.append("To begin, run `ferry pair` here and on the other device. Then:")
      lines += steps([.run, .send], outbox: nil)
    }
    console.print((lines + ["", "`ferry --help` lists every command."]).joined(separator: "\n"))
  }

  private func steps(_ commands: [Command], outbox: String?) -> [String] {
    table(commands.map { ["  ferry \($0.name) \($0.operands.usage)", $0.summary] })
      + (outbox.map { ["Or drop files in \($0)"] } ?? [])
  }
}
