import FerryHome
import FerryKit
import NearbyPlatform

/// Shows each of the service's notices as a desktop notification with the right buttons. `Application` passes
/// it the notices. The notification for an offer or a pairing request closes once the request is answered,
/// whether here, in the window or on the command line.
@MainActor struct NoticePresenter {
  private typealias Button = Notifications.Button

  /// How long to wait for a request to appear in the scene. Its notice can arrive before the overview that
  /// lists it.
  private static let overviewLag: Duration = .seconds(2)

  let notifications: Notifications
  let commands: Commands
  let showWindow: @MainActor () -> Void

  func present(_ notice: Notice) async {
    let show: [Button] = [
      Button(label: "Show") { token in
        token?.useForNextWindow()
        showWindow()
      }
    ]
    switch notice {
    case .offer(let offer):
      let answers: [Button] = [
        Button(label: "Decline") { _ in commands.steer(.decline, .names([offer.id])) },
        Button(label: "Accept") { _ in commands.steer(.accept, .names([offer.id])) },
      ]
      await ask(notice, buttons: show + answers) {
        $0.offers.contains { RequestRow.Item.offer($0).id == RequestRow.Item.offer(offer).id }
      }
    case .pairing(let request):
      let answers: [Button] = [
        Button(label: "Decline") { _ in commands.declinePairing(with: request.device) },
        Button(label: "Pair") { token in
          token?.useForNextWindow()
          commands.pair(with: request.device)
        },
      ]
      await ask(notice, buttons: show + answers) { $0.pairingRequests.contains(request) }
    case .arrival(_, _, let count, let path?):
      let open: [Button] = count == 1 ? [Button(label: "Open") { commands.open(path, token: $0) }] : []
      await notifications.show(
        notice, buttons: show + open + [Button(label: "Show in Folder") { commands.reveal(path, token: $0) }])
    case .hotspot:
      let allow = Button(label: "Allow") { _ in
        commands.perform("Could Not Allow the Hotspot") {
          try await WiFiConsent.allow(in: commands.supervisor.home)
        }
      }
      await notifications.show(notice, buttons: show + [allow])
    case .arrival, .failure:
      await notifications.show(notice, buttons: show)
    case .text(let text, _):
      await notifications.show(
        notice, buttons: show + [Button(label: "Copy") { _ in commands.copyFromNotification(text) }])
    }
  }

  /// Shows the notification for a request, and closes it when `isOpen` becomes false for the scene.
  private func ask(_ notice: Notice, buttons: [Button], while isOpen: @escaping @Sendable (Scene) -> Bool)
    async
  {
    await notifications.show(notice, buttons: buttons) { [scene = commands.supervisor.scene] in
      try await within(Self.overviewLag) { try await scene.wait(until: isOpen) }
      try await scene.wait { @Sendable in !isOpen($0) }
    }
  }
}
