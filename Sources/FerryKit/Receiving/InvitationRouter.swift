import FerryHome
import Nearby
import NearbyPlatform

/// Answers every invitation that reaches the listening port, and hands each connection to what it is for.
struct InvitationRouter: Sendable {
  typealias Receive = @Sendable (NativeConnection) async -> Void

  private struct Occupancy {
    var connections: [DeviceID: Int] = [:]
    var strangers: Int = 0
  }

  let home: Home
  let node: Node
  let presence: Presence
  let directory: PeerDirectory
  let pairingRequests: PairingRequests
  let transfers: TransferRegistry

  /// Advertises and answers until cancelled. The node must be listening.
  ///
  /// Without `receive`, a device that wants to transfer is told to try later.
  func run(receive: Receive?) async {
    let occupancy = Locked<Occupancy>(Occupancy())
    await alongside(Advertiser(presence, on: node, report: transfers.report).run) {
      await withDiscardingTaskGroup { group in
        group.addTask { try? await directory.meetTrustedDevices() }
        defer { group.cancelAll() }
        for await invitation in node.invitations {
          let device: Device = home.store.device(invitation.peer)
          guard occupancy.withLock({ Self.count(1, for: device, in: &$0) }) else {
            invitation.decline(reason: "\(Postponement.notReceiving.rawValue): too many connections")
            continue
          }
          group.addTask {
            await answer(invitation, receive: receive)
            _ = occupancy.withLock { Self.count(-1, for: device, in: &$0) }
            transfers.noteRelease()
          }
        }
      }
    }
  }

  private func answer(_ invitation: Invitation, receive: Receive?) async {
    // Commands announce their changes, but who gets in should not hang on a message having arrived.
    try? await home.store.reload()
    let device: Device = home.store.device(invitation.peer)
    guard let purpose = Purpose(context: invitation.context) else {
      return invitation.decline(
        reason: "this Ferry does not understand the request; it may be older than yours")
    }
    // Whoever is not blocked may ask to pair, or how it is regarded.
    let verdict: Verdict =
      purpose == .transfer && receive == nil
      ? .refuse(Postponement.notReceiving.rawValue)
      : Verdict(on: device, under: purpose == .transfer ? home.settings.accept : .all)
    if case .refuse(let reason) = verdict {
      transfers.report(.detail("declined \(device.label) at \(invitation.address): \(reason)"))
      return invitation.decline(reason: reason)
    }
    guard let connection = NativeConnection(answering: invitation, on: node) else { return }
    defer { connection.close() }
    transfers.report(.detail("\(device.label) connected from \(invitation.address)"))
    await home.keepSecret(of: connection.peer, in: connection.session)
    switch purpose {
    case .transfer:
      if let address = connection.address { await home.store.remember(address, of: device.id) }
      directory.noteSign(of: device)
      await receive?(connection)
    case .pair:
      await pairingRequests.host(PairingConversation(connection, home: home, directory: directory))
    case .probe:
      let isOpen: Bool = presence.isOpen(to: invitation.peer.id, at: invitation.address)
      let answer = ProbeAnswer(
        trustsUs: device.isTrusted, acceptance: isOpen ? home.settings.accept : nil,
        isReceiving: receive != nil)
      try? await connection.say(answer.words)
      _ = try? await within(KitLimits.farewellTime, connection.waitUntilOver)
    }
  }

  /// False, with nothing changed, if that would be too many.
  private static func count(_ change: Int, for device: Device, in occupancy: inout Occupancy) -> Bool {
    let own: Int = occupancy.connections[device.id, default: 0] + change
    let strangers: Int = occupancy.strangers + (device.isTrusted ? 0 : change)
    guard own <= KitLimits.sessionsPerDevice, strangers <= KitLimits.sessionsOfStrangers else { return false }
    occupancy.connections[device.id] = own == 0 ? nil : own
    occupancy.strangers = strangers
    return true
  }
}
