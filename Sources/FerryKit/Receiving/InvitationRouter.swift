import FerryHome
import Nearby
import NearbyPlatform

/// Accepts or declines every invitation that reaches the listening port, and dispatches each connection by
/// its `Purpose`. `InboxService` and `ferry pair` run it.
///
/// It limits the connections of each device, and of all strangers together, and closes each connection when
/// its handler returns.
struct InvitationRouter: Sendable {
  /// Serves the offers of one connection, and returns when the connection is no longer needed.
  typealias Receive = @Sendable (NativeConnection) async -> Void

  /// The number of open connections from each device, and from all strangers together.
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
  let hotspotParts: HotspotConversation.Parts

  /// Answers invitations until cancelled, and advertises this device if the node is listening.
  ///
  /// If `receive` is nil, a device that wants to send is declined with a reason that makes it try again
  /// later.
  func run(receive: Receive?) async {
    let occupancy = Locked<Occupancy>(Occupancy())
    await alongside {
      if node.port != nil { await Advertiser(presence, on: node, report: transfers.report).run() }
    } do: {
      await withDiscardingTaskGroup { group in
        group.addTask { try? await directory.exchangeMissingSecrets() }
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
            transfers.scheduleMemoryRelease()
          }
        }
      }
    }
  }

  private func answer(_ invitation: Invitation, receive: Receive?) async {
    // Other commands notify this command of changes to the known devices, but access control must not depend
    // on that message having arrived.
    try? await home.store.reload()
    let device: Device = home.store.device(invitation.peer)
    guard let purpose = Purpose(context: invitation.context) else {
      invitation.decline(reason: "this Ferry does not understand the request; it may be older than yours")
      return
    }
    // The `accept` setting applies only to transfers. Any device that is not blocked may pair or probe.
    let verdict: Verdict =
      switch purpose {
      case .transfer where receive == nil: .refuse(Postponement.notReceiving.rawValue)
      case .transfer: Verdict(on: device, under: home.settings.accept)
      case .hotspot: Verdict(on: device, under: .trusted)
      case .pair, .probe: Verdict(on: device, under: .all)
      }
    if case .refuse(let reason) = verdict {
      transfers.report(.detail("declined \(device.label) at \(invitation.address): \(reason)"))
      invitation.decline(reason: reason)
      return
    }
    guard let connection = NativeConnection(answering: invitation, on: node) else { return }
    defer { connection.close() }
    transfers.report(.detail("\(device.label) connected from \(invitation.address)"))
    async let secretIsKept: Void = home.keepSecret(of: connection.peer, in: connection.session)
    switch purpose {
    case .transfer:
      if let address = connection.address {
        await directory.remember(address, of: device.id, wasDialled: false)
      }
      directory.noteActivity(of: device)
      await receive?(connection)
      await secretIsKept
    case .hotspot:
      await secretIsKept
      _ = await HotspotConversation(on: connection, as: .receiver, parts: hotspotParts).run()
    case .pair:
      await secretIsKept
      await pairingRequests.host(PairingConversation(connection, home: home, directory: directory))
    case .probe:
      await secretIsKept
      let isOpen: Bool = presence.isOpen(to: invitation.peer.id, at: invitation.address)
      let answer = ProbeAnswer(
        trustsUs: device.isTrusted, acceptance: isOpen ? home.settings.accept : nil,
        isReceiving: receive != nil)
      try? await connection.sendMessage(answer.words)
      _ = try? await within(KitLimits.lastMessageTime, connection.waitUntilOver)
    }
  }

  /// Adds `change` to the connection counts of `device`. Returns false, and changes nothing, if a limit would
  /// be exceeded.
  private static func count(_ change: Int, for device: Device, in occupancy: inout Occupancy) -> Bool {
    let own: Int = occupancy.connections[device.id, default: 0] + change
    let strangers: Int = occupancy.strangers + (device.isTrusted ? 0 : change)
    guard own <= KitLimits.sessionsPerDevice, strangers <= KitLimits.sessionsOfStrangers else { return false }
    occupancy.connections[device.id] = own == 0 ? nil : own
    occupancy.strangers = strangers
    return true
  }
}
