import CFerryAdwaita
import FerryHome
import FoundationEssentials
import NearbyPlatform

/// A `ferry send --code` or `ferry receive CODE` that the window has started. The window shows and steers its
/// transfer like any other command's, so only its code, notices and failure are read here.
@MainActor final class CodeCommand {
  private struct Line: Decodable {
    let event: String
    let code: String?
    let transfer: String?
    let reason: String?
    let message: String?
  }

  private static var running: [CodeCommand] = []

  /// The code to pass on, once the command has one.
  let code = Watched<String?>(nil)
  /// Whether the other side has come, so that there is a transfer to show.
  let hasMet = Watched<Bool>(false)
  private let process: Object

  /// Starts `ferry` with `arguments`. `input` is all of its standard input.
  init(_ arguments: [LocalPath], input: [UInt8] = [], home: LocalPath?) throws {
    let flags = GSubprocessFlags(
      rawValue: G_SUBPROCESS_FLAGS_STDIN_PIPE.rawValue | G_SUBPROCESS_FLAGS_STDOUT_PIPE.rawValue
        | G_SUBPROCESS_FLAGS_STDERR_SILENCE.rawValue)
    let homeOption: [LocalPath] = home.map { ["--home", $0] } ?? []
    let words: [LocalPath] = [ServiceLauncher.program, "--json"] + homeOption + arguments
    process = try withStringList(words.map(\.cString)) { list in
      Object(taking: try checked { g_subprocess_newv(asConstList(list), flags, $0) })
    }
    // The command reads its input first. If it ends instead, `finish` reports why.
    let pipe: UnsafeMutablePointer<GOutputStream>? = g_subprocess_get_stdin_pipe(process.pointer())
    g_output_stream_write_all(pipe, input, gsize(input.count), nil, nil, nil)
    g_output_stream_close(pipe, nil, nil)
  }

  /// Stops every command, so that no code stays valid after the window's program has quit.
  static func stopAll() { for command in running { command.stop() } }

  func stop() { g_subprocess_send_signal(process.pointer(), SIGTERM) }

  /// Follows the command to its end, and passes its notices to `show`. Throws its failure, unless this device's user caused it.
  func finish(show: (String) -> Void) async throws {
    Self.running.append(self)
    defer { Self.running.removeAll { $0 === self } }
    let output = Object(taking: g_data_input_stream_new(g_subprocess_get_stdout_pipe(process.pointer())))
    var failure: String?
    var wasEndedHere: Bool = false
    while let text = try await readLine(from: output) {
      guard let line = try? JSONDecoder().decode(Line.self, from: Data(text.utf8)) else { continue }
      if line.event == "code" { code.set(line.code) }
      if line.transfer != nil, !hasMet.value { hasMet.set(true) }
      if line.event == "notice", let message = line.message { show(message) }
      if line.event == "failed" { failure = failure ?? line.reason }
      wasEndedHere = wasEndedHere || ["declined", "cancelled"].contains(line.event)
    }
    if let failure, !wasEndedHere { throw FerryError(.failed, failure) }
  }

  private func readLine(from output: Object) async throws -> String? {
    let result: Object = try await completion {
      g_data_input_stream_read_line_async(output.pointer(), G_PRIORITY_DEFAULT, nil, $0, $1)
    }
    defer { withExtendedLifetime(result) {} }
    return String(taking: g_data_input_stream_read_line_finish(output.pointer(), result.pointer(), nil, nil))
  }
}
