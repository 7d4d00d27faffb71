import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformInternet

/// An encrypted exchange of messages with whoever has the same code: another Ferry or any wormhole client.
///
/// `CodeCommands` opens it. Only one task at a time may receive.
final class Wormhole: Sendable {
  /// What a Ferry opens a wormhole for.
  enum Intent: String { case send, receive, pair }

  /// What another Ferry says of itself, under the key `ferry` of `app_versions`.
  struct Greeting: Decodable {
    let version: Int
    let id: String?
    let name: String?
    let intent: String?
  }

  struct Agreement: Decodable {
    private enum CodingKeys: String, CodingKey { case message = "pake_v1" }

    let message: String
  }

  struct Versions: Decodable {
    private enum CodingKeys: String, CodingKey { case applications = "app_versions" }

    struct Applications: Decodable { let ferry: Greeting? }

    let applications: Applications?
  }

  static let version: Int = 1
  static let wrongCode = FerryError(
    .refused,
    "the two codes differ: one was mistyped, or a stranger tried to guess it. A code allows one try, "
      + "so start again with a new one.")
  static let usedCode = FerryError(
    .unreachable,
    "nobody is waiting with that code. It has been used or withdrawn, its number is mistyped, or the other "
      + "side uses another mailbox server.")

  let key: [UInt8]
  /// The other side's greeting, or nil if it is not a Ferry.
  let greeting: Greeting?
  let mailbox: CodeMailbox
  private let sodium: Sodium
  private let counts = Locked<(sent: Int, received: Int)>((0, 0))

  /// Enters `code`, or reports a new one, and runs `body` once the other side has proved
  /// that it has the same.
  static func open<Result>(
    entering code: WormholeCode?, to intent: Intent, in service: Service,
    _ body: (Wormhole) async throws -> Result
  ) async throws -> Result {
    let settings: Settings = service.home.settings
    if let named = code?.server, named != settings.mailboxServer {
      throw FerryError(
        .usage, "the link is for another mailbox server. To use it, add --mailbox-server \(named).")
    }
    let mailbox = try CodeMailbox(
      nameplate: code?.nameplate, settings: settings, report: service.events.report)
    let tasks = TaskQueue()
    tasks.add(mailbox.run)
    return try await tasks.stopping {
      do {
        let nameplate: String = try await mailbox.opened()
        let chosen: WormholeCode = code ?? WormholeCode(nameplate: nameplate)
        if code == nil { service.report(.code(chosen.text)) }
        let wormhole = try await Wormhole(
          agreeingOn: chosen, wasEntered: code != nil, to: intent, as: service.home, in: mailbox)
        let result: Result = try await body(wormhole)
        await mailbox.close(mood: "happy")
        return result
      } catch {
        await mailbox.close(mood: error as? FerryError == wrongCode ? "scary" : "errory")
        throw error
      }
    }
  }

  private init(
    agreeingOn code: WormholeCode, wasEntered: Bool, to intent: Intent, as home: Home, in mailbox: CodeMailbox
  ) async throws {
    self.mailbox = mailbox
    sodium = try Sodium.shared
    let agreement = try KeyAgreement(code: code.text)
    mailbox.post((["pake_v1": hexadecimal(agreement.message)] as JSONObject).bytes, phase: "pake")
    let patience: Duration? = wasEntered ? WormholeLimits.lonelyTime : nil
    guard let first = try await within(patience, { try await mailbox.letter("pake") }) else {
      throw Self.usedCode
    }
    await mailbox.releaseNameplate()
    guard let theirs: Agreement = decoded(first.body),
      let key = [UInt8](hexadecimal: theirs.message).flatMap(agreement.key)
    else { throw Self.wrongCode }
    self.key = key
    let own: JSONObject = [
      "version": Self.version, "id": home.id.description, "name": home.settings.name,
      "intent": intent.rawValue,
    ]
    let versions: JSONObject = ["app_versions": ["ferry": own] as JSONObject]
    mailbox.post(
      sodium.seal(versions.bytes, key: try Self.key(key, mailbox.side, "version")), phase: "version")
    guard let second = try await within(WormholeLimits.stepTime, { try await mailbox.letter("version") })
    else {
      throw Self.silence
    }
    guard let plain = sodium.open(second.body, key: try Self.key(key, second.side, "version")) else {
      throw Self.wrongCode
    }
    greeting = (decoded(plain) as Versions?)?.applications?.ferry
  }

  static var silence: FerryError { FerryError(.failed, "the other side stopped answering.") }

  func send(_ message: JSONObject) throws {
    let phase: String = counts.withLock { counts in
      defer { counts.sent += 1 }
      return String(counts.sent)
    }
    mailbox.post(sodium.seal(message.bytes, key: try Self.key(key, mailbox.side, phase)), phase: phase)
  }

  /// Waits for the other side's next message.
  func receive() async throws -> [UInt8] {
    let letter: Letter = try await mailbox.letter(String(counts.withLock { $0.received }))
    guard let plain = sodium.open(letter.body, key: try Self.key(key, letter.side, letter.phase)) else {
      throw FerryError(.failed, "a message from the other side was changed on its way.")
    }
    counts.withLock { $0.received += 1 }
    return plain
  }

  private static func key(_ key: [UInt8], _ side: String, _ phase: String) throws -> [UInt8] {
    try hkdf(key, info: Array("wormhole:phase:".utf8) + sha256(Array(side.utf8)) + sha256(Array(phase.utf8)))
  }
}
