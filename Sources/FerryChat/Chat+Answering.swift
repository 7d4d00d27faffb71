import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// The handling of invitations from other devices.
extension Chat {
  /// Answers the oldest waiting invitation. Returns the device that sent it, or nil if no invitation is
  /// waiting.
  package func answer(_ consent: Consent) async throws -> Device? {
    guard let invitation = waitingInvitations.value.first(where: \.isPending) else { return nil }
    let device: Device = home.store.device(invitation.peer)
    switch consent {
    case .accept, .acceptVisit: invitation.accept(into: session)
    case .decline: invitation.decline()
    case .block:
      invitation.block()
      try await home.changeDevices { try await $0.block(device) }
    }
    return device
  }

  /// Handles each incoming invitation according to its purpose, until cancelled.
  func followInvitations() async {
    var codesLeft: Int = ChatProtocol.shownCodes
    let callers = Watched<Int>(0)
    await withDiscardingTaskGroup { group in
      for await invitation in node.invitations {
        switch ChatProtocol.Purpose(rawValue: String(decoding: invitation.context, as: UTF8.self)) {
        case .join: consider(invitation)
        case .identify where callers.value < ChatProtocol.waitingInvitations && codesLeft > 0:
          callers.update { $0 += 1 }
          // The code counts as used even if the caller disconnects, because a man in the middle would disconnect
          // on seeing a wrong code.
          if !home.store.device(invitation.peer).isTrusted { codesLeft -= 1 }
          group.addTask {
            await self.identify(to: invitation)
            callers.update { $0 -= 1 }
          }
        case .identify:
          invitation.decline(reason: "it has been asked for too many codes; name it by its whole ID")
        case .knock: invitation.decline()
        case nil: invitation.decline(reason: "it runs another version of the chat")
        }
      }
    }
  }

  /// Accepts an invitation to join from a device that needs no consent, and otherwise queues it for the user.
  /// The node's trust policy has already refused blocked devices, and strangers under `--accept trusted`.
  private func consider(_ invitation: Invitation) {
    let device: Device = home.store.device(invitation.peer)
    if Verdict(on: device, under: home.settings.accept) == .accept
      || namedKeys.value.contains(invitation.peer.id)
    {
      invitation.accept(into: session)
      return
    }
    let isQueued: Bool = waitingInvitations.update { waiting in
      waiting.removeAll { !$0.isPending }
      guard waiting.count < ChatProtocol.waitingInvitations else { return false }
      waiting.append(invitation)
      return true
    }
    if isQueued {
      report(.invited(by: device))
    } else {
      invitation.decline(reason: "too many invitations wait")
    }
  }

  /// Accepts an `identify` invitation, and shows the pairing code that the inviter's user will compare.
  private func identify(to invitation: Invitation) async {
    let sideSession: Session = makeAside()
    defer { sideSession.close() }
    guard invitation.accept(into: sideSession) else { return }
    let code: String? = try? await within(ChatProtocol.answerTime) {
      try await sideSession.pairingCode(with: invitation.peer)
    }
    if let code { report(.code(code, from: home.store.device(invitation.peer))) }
  }

  /// Creates a session for two devices that is separate from the chat's group.
  func makeAside() -> Session {
    node.makeSession(Session.Options(reconnects: false, introducesMembers: false))
  }
}
