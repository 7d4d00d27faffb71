import FerryHome
import FerryKit

extension Context {
  /// `receive --stdout` beside a running service, which has the port. Nil if this command is to listen itself.
  func takeStreamFromService(of home: Home) async throws -> ExitStatus? {
    let hasOwnPort: Bool = invocation.settingFlags["port"] != nil
    guard
      let service = try await ControlClient(home).services().first(where: {
        $0.inbox != nil && (!hasOwnPort || $0.port == home.settings.port)
      })
    else { return nil }
    do {
      try await StreamHandover.take(from: service, in: home) { event in
        guard case .ready = event, !console.isJSON else { return console.report(event) }
        console.say(
          "Waiting for the next stream that the running Ferry receives. Files still go to its inbox.")
      }
      return .done
    } catch let error as FerryError {
      console.report(.failed(nil, reason: error.message))
      return error.status
    }
  }
}
