mod arrivals;
mod formats;
mod generators;
