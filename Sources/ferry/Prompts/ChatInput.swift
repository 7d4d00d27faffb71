import FerryChat
import FerryHome
import FerryKit
import NearbyPlatform

/// Feeds a chat with lines, typed or piped.
struct ChatInput {
  private static let answers: [String: Consent] = [
    "/accept": .accept, "/decline": .decline, "/block": .block,
  ]

  let chat: Chat
  let name: String
  let context: Context

  /// Returns when the user leaves.
  func run() async throws {
    let input = try Input.standard()
    if input.isTerminal, let dialog = context.dialog { return try await readTyped(from: dialog) }
    // With input from /dev/null there is no end to wait for: the chat only listens.
    while input.isDevice, !input.isTerminal { try await Task.sleep(for: .seconds(86400)) }
    try await readPiped(from: input)
  }

  private func readTyped(from dialog: Dialog) async throws {
    try await dialog.hold {
      while let line = try await dialog.readLine(after: "> "), trimmed(line) != "/quit" {
        guard try await !obey(line) else { continue }
        if try await !chat.say(Array(line.utf8)) {
          context.console.say("nobody is here, so that was not sent.", as: .warning)
        } else if dialog.isLive {
          dialog.screen.write("\(dialog.screen.theme.paint(name + ":", .faint)) \(printable(line))\n")
        }
      }
    }
  }

  private func readPiped(from input: Input) async throws {
    var pending: [UInt8] = []
    while let bytes = try await input.read(atMost: ChatProtocol.messageBytes) {
      var lines: [ArraySlice<UInt8>] = (pending + bytes).split(
        separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
      pending = lines.last.map(\.count) ?? 0 < ChatProtocol.messageBytes ? Array(lines.removeLast()) : []
      for line in lines { guard try await takePiped(line) else { return } }
    }
    _ = try await takePiped(pending[...])
  }

  /// A script cannot see who is there, so its lines wait for the first member. Returns false to leave.
  private func takePiped(_ bytes: ArraySlice<UInt8>) async throws -> Bool {
    let line: [UInt8] = Array(bytes.last == UInt8(ascii: "\r") ? bytes.dropLast() : bytes)
    let text = String(decoding: line, as: UTF8.self)
    guard trimmed(text) != "/quit" else { return false }
    guard try await !obey(text) else { return true }
    try await chat.waitForCompany()
    guard try await chat.say(line) else { throw FerryError(.unreachable, "everyone has left the chat.") }
    return true
  }

  /// Returns false if the line is a message.
  private func obey(_ line: String) async throws -> Bool {
    let word: String = trimmed(line)
    if word == "/who" {
      let members: [String] = chat.members.map(\.label)
      context.console.say(
        members.isEmpty ? "Nobody else is here." : "Here: \(members.joined(separator: ", ")).")
    } else if let consent = Self.answers[word] {
      let inviter: Device? = try await chat.answer(consent)
      context.console.say(
        inviter.map { "Answered \($0.label): \(word.dropFirst())." } ?? "No invitation is waiting.")
    } else {
      return word.isEmpty
    }
    return true
  }
}
