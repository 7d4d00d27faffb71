import FerryHome
import Nearby

@testable import FerryKit

/// For tests that tell one story. Each call lets the world come to rest.
extension World {
  var table: TransferTable { sender.run!.table }
  var sentNames: [String] { sender.sent.map(\.path.description).sorted() }
  var held: [String] { status.backlog.filter { $0.state == .held }.map(\.name).sorted() }

  var status: StatusReport {
    var report = StatusReport()
    table.describe(in: &report, limit: .max)
    return report
  }

  func write(_ names: [String], bytes: Int64 = 10, isOpen: Bool = false) {
    sender.write(names.map(Self.path), bytes: bytes, isOpen: isOpen)
    settle()
  }

  func delete(_ name: String) {
    sender.delete(Self.path(name))
    settle()
  }

  func steer(_ action: SteeringAction, _ selection: QueueSelection) {
    sender.command { _ = $0.steer(action, selection) }
    settle()
  }

  func steer(_ action: SteeringAction, named names: String...) {
    steer(action, .names(names.flatMap { table.rows(of: Self.path($0)) }.map(\.record.id.description)))
  }

  func changeDevices(to devices: [Device]) {
    sender.known = devices
    sender.run?.update { $0.adopt(devices) }
    sender.run?.handle(.devicesChanged(devices))
    settle()
  }

  /// As after a kill: only what was stored is known.
  func restart() {
    sender.kill()
    offers = []
    sender.start()
    settle()
  }

  /// Lets the next `count` items of an offer arrive, or ends them with `error`.
  func answer(_ number: Int, count: Int = .max, with error: NearbyError? = nil) {
    offers[number].answer(count: count, with: error)
    settle()
  }
}
