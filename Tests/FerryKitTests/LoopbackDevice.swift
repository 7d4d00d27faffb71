import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

@testable import FerryHome
@testable import FerryKit

/// Swift Testing has a type of the same name.
typealias ExitStatus = FerryHome.ExitStatus

/// A home whose commands run in this process, hidden and on loopback.
final class LoopbackDevice: Sendable {
  let folder: Scratch
  let home: Home
  private let log = Watched<[Event]>([])
  private let port = Watched<UInt16>(0)

  init(_ name: String, in subfolder: String = "", _ configure: (inout Settings) -> Void = { _ in })
    async throws
  {
    try requireLab()
    folder = try Scratch()
    var settings = Settings(home: folder.localPath(subfolder), name: name)
    settings.port = 0
    settings.hidden = true
    settings.notify = false
    settings.timeout = patience
    configure(&settings)
    home = try await Home(settings)
  }

  var id: DeviceID { DeviceID(home.id) }
  var address: String { "127.0.0.1:\(port.value)" }
  var target: String { "\(id)@\(address)" }
  var control: ControlClient { ControlClient(home) }
  /// The events of all its commands, in their JSON form.
  var events: [[String: Any]] {
    log.value.flatMap(\.jsonLines).compactMap {
      try? JSONSerialization.jsonObject(with: Data($0.line.utf8)) as? [String: Any]
    }
  }

  func events(_ name: String) -> [[String: Any]] { events.filter { $0["event"] as? String == name } }

  @discardableResult
  func waitForEvent(_ name: String, count: Int = 1) async throws -> [String: Any] {
    try await eventually("\(count) of \(name) among \(events)") { events(name).dropFirst(count - 1).first }
  }

  func command<Result>(
    prompter: (any Prompter)? = nil, transports: [any Transport] = [],
    _ body: (Service) async throws -> Result
  ) async throws -> Result {
    let report: @Sendable ([Event]) -> Void = { [self] events in
      for case .ready(let status) in events { status.port.map(port.set) }
      log.update { $0 += events }
    }
    return try await Service.run(home, transports: transports, prompter: prompter, report: report, body)
  }

  /// Runs `body` while this device receives.
  func receiving<Result>(
    prompter: (any Prompter)? = nil, _ body: () async throws -> Result
  ) async throws -> Result {
    let count = events("ready").count
    return try await alongside {
      try await self.command(prompter: prompter) { try await $0.serve([try await InboxService($0)]) }
    } do: {
      try await waitForEvent("ready", count: count + 1)
      return try await body()
    }
  }

  func send(_ path: String, to peers: String..., prompter: (any Prompter)? = nil) async throws -> ExitStatus {
    try await command(prompter: prompter) {
      try await $0.send(.paths([LocalPath(path)], name: nil), to: try peers.map { try PeerQuery($0) })
    }
  }

  /// Trusts `other` but has its offers wait for an answer. Unlike a stranger's, several may wait at once.
  func ask(about other: LoopbackDevice) async throws {
    try await home.store.trust(other.id, as: other.home.settings.name)
    _ = try await home.store.changeRules(of: [other.id]) { $0.asks = true }
  }

  func waitForOffers(_ count: Int) async throws -> [TransferStatus] {
    try await eventually("\(count) waiting offers") {
      let offers = try await control.status().transfers.filter { $0.phase == .offered }
      return offers.count == count ? offers : nil
    }
  }
}

/// A user who always answers alike, and remembers what was asked.
final class ScriptedUser: Prompter {
  let isAttended = true
  private let consent: Consent?
  private let confirms: Bool
  let codes = Watched<[String]>([])
  let offers = Watched<[TransferStatus]>([])

  init(consent: Consent? = nil, confirms: Bool = true) {
    self.consent = consent
    self.confirms = confirms
  }

  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent? {
    offers.update { $0.append(offer) }
    return consent
  }

  func confirm(code: String, with device: Device) async -> Bool {
    codes.update { $0.append(code) }
    return confirms
  }
}

func newDeviceID() throws -> DeviceID { DeviceID(try Identity.generate().id) }

/// The error that `body` must throw.
func failure<Result>(_ body: () async throws -> Result) async throws -> FerryError {
  try #require(await #expect(throws: FerryError.self) { _ = try await body() })
}
