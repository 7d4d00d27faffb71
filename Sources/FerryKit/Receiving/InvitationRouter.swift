import FerryHome
import Nearby
import NearbyPlatform

/// Answers every invitation that reaches the listening port, and hands each call to what it is for.
final class InvitationRouter: Sendable {
  private struct Occupancy {
    var calls: [DeviceID: Int] = [:]
    var strangers: Int = 0
  }

  private let service: Service.Parts
  private let desk: PairingRequests
  private let receive: (@Sendable (Call) async -> Void)?
  private let occupancy: Watched<Occupancy> = Watched(Occupancy())

  /// Without `receive`, a device that wants to transfer is told to try later.
  init(_ service: Service, receive: (@Sendable (Call) async -> Void)?) {
    self.service = service.parts
    desk = service.desk
    self.receive = receive
  }

  /// Advertises and answers until cancelled. The node must be listening.
  @Sendable func run() async {
    try? await alongside(service.presence.run) {
      await withDiscardingTaskGroup { group in
        for await invitation in service.node.invitations {
          let id: DeviceID = DeviceID(invitation.peer.id)
          let isStranger: Bool = !service.home.store.device(invitation.peer).isTrusted
          guard enter(id, isStranger: isStranger) else {
            invitation.decline(reason: "\(Purpose.notNow): too many connections")
            continue
          }
          group.addTask {
            await self.answer(invitation)
            self.leave(id, isStranger: isStranger)
          }
        }
      }
    }
  }

  private func answer(_ invitation: Invitation) async {
    // Commands announce their changes, but who gets in should not hang on a message having arrived.
    try? await service.home.store.reload()
    let device: Device = service.home.store.device(invitation.peer)
    guard let purpose = Purpose(context: invitation.context) else {
      return invitation.decline(
        reason: "this Ferry does not understand the request; it may be older than yours")
    }
    if let reason = refusal(of: purpose, from: device) {
      service.report(.detail("declined \(device.label) at \(invitation.address): \(reason)"))
      return invitation.decline(reason: reason)
    }
    guard let call = Call(answering: invitation, on: service.node) else { return }
    defer { call.close() }
    service.report(.detail("\(device.label) connected from \(invitation.address)"))
    switch purpose {
    case .transfer:
      if let address = call.address { await service.home.store.remember(address, of: device.id) }
      service.directory.noteSign(of: device)
      await receive?(call)
    case .pair:
      await desk.host(call)
    case .probe:
      try? await call.say(
        ProbeAnswer.words(
          trusting: device.isTrusted, acceptance: service.home.settings.accept, isReceiving: receive != nil))
      _ = try? await within(KitLimits.farewellTime) { await call.waitUntilOver() }
    }
  }

  private func refusal(of purpose: Purpose, from device: Device) -> String? {
    let refusal: String? = service.home.settings.accept.refusal(of: device)
    guard purpose == .transfer else { return device.standing == .blocked ? refusal : nil }
    return receive == nil ? Purpose.notNow : refusal
  }

  private func enter(_ id: DeviceID, isStranger: Bool) -> Bool {
    occupancy.update { occupancy in
      guard occupancy.calls[id, default: 0] < KitLimits.sessionsPerDevice,
        !isStranger || occupancy.strangers < KitLimits.sessionsOfStrangers
      else { return false }
      occupancy.calls[id, default: 0] += 1
      occupancy.strangers += isStranger ? 1 : 0
      return true
    }
  }

  private func leave(_ id: DeviceID, isStranger: Bool) {
    occupancy.update { occupancy in
      occupancy.calls[id] = occupancy.calls[id].flatMap { $0 > 1 ? $0 - 1 : nil }
      occupancy.strangers -= isStranger ? 1 : 0
    }
    service.transfers.noteRelease()
  }
}
