import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources
import NearbyWire

/// The operations behind `send --code`, `receive CODE` and `pair --code`.
///
/// Each opens a `Wormhole`. If the other side is a Ferry, the wormhole only introduces the two, and they go on
/// with Ferry's own protocol over a `WormholeMedium`. Any other client is served in its own protocol.
package struct CodeCommands: Sendable {
  private let service: Service
  private let medium: WormholeMedium

  /// `medium` must be one of the service's media.
  package init(in service: Service, through medium: WormholeMedium) {
    self.service = service
    self.medium = medium
  }

  /// Gives out a code, and sends `payload` to whoever enters it. `clients` must be one of the service's
  /// transports.
  package func send(_ payload: Payload, toOthersThrough clients: ClientTransport) async throws -> ExitStatus {
    // A source that cannot be sent must fail before anyone has typed a code.
    let source: Resource? = try await payload.applying(service.home.settings).checkSource()
    if let text = source?.text, text.utf8.count > ResourceLimits.textBytes {
      throw FerryError(.failed, "a text may have \(ResourceLimits.textBytes >> 20) MiB. Send it as a file.")
    }
    let address: String = WormholeMedium.introduced.description
    return try await Wormhole.open(entering: nil, to: .send, in: service) { wormhole in
      guard let device = try introduction(in: wormhole, expecting: .receive) else {
        clients.connection.withLock { $0 = ClientConnection(through: wormhole, in: service) }
        return try await service.send(payload, to: [PeerQuery(introduced: Wormhole.client, at: address)])
      }
      return try await meeting(device, from: wormhole, answersCalls: false) { _ in
        try await service.send(payload, to: [PeerQuery(introduced: device, at: address)])
      }
    }
  }

  /// Receives the one transfer of `code`. `mode` is `once` or `standardOutput`.
  package func receive(_ code: WormholeCode, mode: InboxService.Mode) async throws {
    // Entering a code asks for this one offer, which `accept: trusted` would otherwise refuse unseen.
    var settings: Settings = service.home.settings
    if settings.accept == .trusted { settings.accept = .ask }
    service.home.adopt(settings)
    // The inbox is opened first, so that a folder that cannot be used does not waste the code.
    let inbox = try await InboxService(service, mode: mode, listens: false)
    try await Wormhole.open(entering: code, to: .receive, in: service) { wormhole in
      let device: Device? = try introduction(in: wormhole, expecting: .send)
      inbox.soleSender.withLock { $0 = (device ?? Wormhole.client).id }
      let role = CodeRole { [self] in
        guard let device else {
          try await ClientReceiver(wormhole: wormhole, inbox: inbox, service: service).run()
          // The inbox ends the command, once the hook has run.
          try await untilCancelled()
        }
        throw try await meeting(device, from: wormhole, answersCalls: true) {
          try await service.waitUntilHopeless(inbox, from: device, hasLeft: $0.hasLeft)
        }
      }
      try await service.serve([inbox, role])
    }
  }

  /// Pairs with the Ferry that has given out `code`, or that enters the code which this call gives out.
  package func pair(entering code: WormholeCode?) async throws -> Device {
    return try await Wormhole.open(entering: code, to: .pair, in: service) { wormhole in
      guard let device = try introduction(in: wormhole, expecting: .pair) else {
        try wormhole.send(["error": "this code is for pairing two Ferries"])
        throw FerryError(.refused, "the other side is not a Ferry, so it cannot pair.")
      }
      return try await meeting(device, from: wormhole, answersCalls: true) { _ in
        try await service.pair(
          introducedTo: PeerQuery(introduced: device, at: WormholeMedium.introduced.description))
      }
    }
  }

  /// Runs `body` while the introduced Ferry can be reached, and leaves the code's mailbox meanwhile.
  private func meeting<Result>(
    _ device: Device, from wormhole: Wormhole, answersCalls: Bool, _ body: (Meeting) async throws -> Result
  ) async throws -> Result {
    try await alongside {
      await wormhole.mailbox.close(mood: "happy")
    } do: {
      try await medium.meeting(device, sharing: wormhole.key, answersCalls: answersCalls, in: service, body)
    }
  }

  /// Returns the Ferry at the other end, or nil for another client. Throws unless that Ferry is there to do
  /// `intent`, and may.
  private func introduction(in wormhole: Wormhole, expecting intent: Wormhole.Intent) throws -> Device? {
    guard let greeting = wormhole.greeting else { return nil }
    guard greeting.version == Wormhole.version, let id = greeting.id.flatMap({ try? PeerID($0) }),
      let theirs = greeting.intent.flatMap(Wormhole.Intent.init)
    else { throw FerryError(.failed, "the other side has a newer Ferry. Upgrade this one.") }
    guard id != service.home.id else {
      throw FerryError(.usage, "the code was given out and entered on the same device.")
    }
    guard theirs == intent else {
      throw FerryError(
        .usage,
        "the other side ran `ferry \(theirs.rawValue)`, and this needs `ferry \(intent.rawValue)` there. "
          + "Start again with a new code.")
    }
    let device: Device = service.home.store.device(DeviceID(id), calling: greeting.name ?? id.short)
    guard device.standing != .blocked else {
      throw FerryError(
        .refused, "the other side is \(device.label). `ferry forget \(device.id.short)` lifts that.")
    }
    return device
  }
}

/// The role that runs beside the inbox in `receive CODE`. It ends the service by throwing.
private struct CodeRole: ServiceRole {
  let work: @Sendable () async throws -> Void

  func run() async throws { try await work() }
  func describe(in status: inout ServiceStatus) {}
}
