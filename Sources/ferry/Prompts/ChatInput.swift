import FerryChat
import FerryHome
import FerryKit
import NearbyPlatform

/// The input loop of `ferry chat`. It reads typed or piped lines, runs those that are commands such as
/// `/who`, and sends the rest to the chat.
struct ChatInput {
  private static let answers: [String: Consent] = [
    "/accept": .accept, "/decline": .decline, "/block": .block,
  ]

  let chat: Chat
  let name: String
  let context: Context

  /// Reads lines until the user enters `/quit` or the input ends.
  func run() async throws {
    let input = try Input.standard()
    if input.isTerminal, let dialog = context.dialog {
      try await readTyped(from: dialog)
      return
    }
    // Input from /dev/null would end the chat at once. Instead, the chat only receives until it is stopped.
    while input.isDevice, !input.isTerminal { try await Task.sleep(for: .seconds(86400)) }
    try await readPiped(from: input)
  }

  private func readTyped(from dialog: Dialog) async throws {
    try await dialog.withKeyboard {
      while let line = try await dialog.readLine(after: "> "), trimmed(line) != "/quit" {
        guard try await !runCommand(line) else { continue }
        if try await !chat.say(Array(line.utf8)) {
          context.console.printMessage("nobody is here, so that was not sent.", as: .warning)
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
      // An unfinished line waits for the next read, unless it already fills a message.
      let isLastLineFull: Bool = (lines.last?.count ?? 0) >= ChatProtocol.messageBytes
      pending = isLastLineFull ? [] : Array(lines.removeLast())
      for line in lines {
        guard try await handlePiped(line) else { return }
      }
    }
    _ = try await handlePiped(pending[...])
  }

  /// Runs or sends one piped line, and returns false if it is `/quit`. A script cannot see who has joined, so
  /// a message waits until the chat has another member.
  private func handlePiped(_ bytes: ArraySlice<UInt8>) async throws -> Bool {
    let line: [UInt8] = Array(bytes.last == UInt8(ascii: "\r") ? bytes.dropLast() : bytes)
    let text = String(decoding: line, as: UTF8.self)
    guard trimmed(text) != "/quit" else { return false }
    guard try await !runCommand(text) else { return true }
    try await chat.waitForCompany()
    guard try await chat.say(line) else { throw FerryError(.unreachable, "everyone has left the chat.") }
    return true
  }

  /// Runs `line` if it is a chat command, and returns true if it was a command or blank. Returns false if the
  /// line is a message to send.
  private func runCommand(_ line: String) async throws -> Bool {
    let word: String = trimmed(line)
    if word == "/who" {
      let members: [String] = chat.members.map(\.label)
      context.console.printMessage(
        members.isEmpty ? "Nobody else is here." : "Here: \(members.joined(separator: ", ")).")
    } else if let consent = Self.answers[word] {
      let inviter: Device? = try await chat.answer(consent)
      context.console.printMessage(
        inviter.map { "Answered \($0.label): \(word.dropFirst())." } ?? "No invitation is waiting.")
    } else {
      return word.isEmpty
    }
    return true
  }
}
