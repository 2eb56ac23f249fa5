// Times some work of its own with the tracer alone, and writes a dump for `etlens inspect`.
#include <chrono>
#include <iostream>
#include <thread>

#include <etlens/tracer/file_sink.h>
#include <etlens/tracer/tracer.h>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: trace_spans OUT.etdp\n";
    return 2;
  }
  static char buffer[4096];
  etlens::tracer::Tracer tracer(buffer, sizeof buffer);

  tracer.begin_run("Execute");
  const etlens::tracer::Span span = tracer.begin_span("wait_for_camera");
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  tracer.end_span(span);

  if (etlens::tracer::save_dump(tracer, argv[1]) != etlens::tracer::Status::Ok) {
    std::cerr << "Cannot write " << argv[1] << '\n';
    return 1;
  }
}
